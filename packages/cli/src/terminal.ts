import { type Line, paint } from "./render/text.js";

export interface Channel {
  readonly isTerminal: boolean;
  readonly colour: boolean;
  print(lines: readonly Line[]): void;
  /** For text that its renderer has already made safe, and for the bytes of a command that the user runs. */
  write(text: string | Uint8Array): void;
  flush(): Promise<void>;
}

function channel(stream: NodeJS.WriteStream): Channel {
  // Bound now, because `reserveStdout` replaces the method.
  const write = stream.write.bind(stream);
  const isTerminal = stream.isTTY === true;
  const colour = isTerminal && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  // A reader that has gone, as `head` does, is no reason to abandon a deploy half-way.
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  return {
    isTerminal,
    colour,
    print: (lines) => void write(paint(lines, colour)),
    write: (text) => void write(text),
    flush: () => new Promise((resolve) => write("", () => resolve())),
  };
}

/** Results. */
export const stdout = channel(process.stdout);
/** Progress, questions, warnings and errors. */
export const stderr = channel(process.stderr);

/** Sends to stderr whatever other code prints, so that an app's `console.log` cannot spoil a result. */
export function reserveStdout(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}
