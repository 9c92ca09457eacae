import type { ApplyEvent, Change } from "@lxdcdk/lxd";
import { type Activity, FRAME_MILLISECONDS, renderEvent, renderFrame } from "../render/progress.js";
import { type Line, paint, paintLine } from "../render/text.js";
import { stderr } from "../terminal.js";

export interface Progress {
  onEvent(event: ApplyEvent): void;
  /** Prints a line that stays. */
  say(line: Line): void;
  close(): void;
}

/** Shows a deploy on stderr: redrawn in place at a terminal, and as plain lines anywhere else. */
export async function startProgress(total: number): Promise<Progress> {
  const running = new Map<Change, Activity>();
  let finished = 0;
  const frame = (height: number): Line[] =>
    renderFrame({ running: [...running.values()], finished, total, now: performance.now(), height });
  const live = total > 0 && stderr.isTerminal && process.env.TERM !== "dumb" ? await liveScreen(frame) : undefined;
  const say = live?.say ?? ((line: Line) => stderr.print([line]));

  return {
    say,
    close: () => live?.close(),
    onEvent(event) {
      const { change } = event;
      const activity = running.get(change) ?? { change, startedAt: performance.now() };
      const record = (): void => say(renderEvent(event, performance.now() - activity.startedAt));
      if (event.type === "started") {
        running.set(change, activity);
        if (!live) record();
      } else if (event.type === "progress") {
        running.set(change, { ...activity, message: event.message, percent: event.percent });
        // A download reports many times a second, which a log has no use for.
        const isNews =
          event.percent === undefined ? event.message !== activity.message : activity.percent === undefined;
        if (!live && isNews) record();
      } else {
        if (event.type === "finished") {
          running.delete(change);
          finished += 1;
        }
        record();
      }
    },
  };
}

async function liveScreen(frame: (height: number) => Line[]): Promise<Omit<Progress, "onEvent">> {
  const { createLogUpdate } = await import("log-update");
  // Hiding the cursor would install a signal handler that competes with the deploy's own.
  const screen = createLogUpdate(process.stderr, { showCursor: true });
  const waiting: Line[] = [];
  const flush = (): void => {
    screen.clear();
    stderr.write(paint(waiting.splice(0), stderr.colour));
  };
  const timer = setInterval(() => {
    if (waiting.length > 0) flush();
    const lines = frame((process.stderr.rows || 24) - 2);
    screen(lines.map((line) => paintLine(line, stderr.colour)).join("\n"));
  }, FRAME_MILLISECONDS);
  return {
    say: (line) => void waiting.push(line),
    close() {
      clearInterval(timer);
      flush();
    },
  };
}
