// npm run picture: records a deploy of the README's app in a sandbox, as docs/deploy.svg. It needs root.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startSandbox } from "@lxdcdk/lxd/sandbox";
import xterm, { type IBufferCell, type IBufferLine } from "@xterm/headless";

const COMMAND = "deploy --yes --restart shop/db";
const COLUMNS = 84;
const CELL = { width: 8.4, height: 19 };
const MARGIN = 16;
/** The terminal's first eight colours, the last of which is also the default. */
const COLOURS = ["#6e7681", "#ff7b72", "#7ee787", "#e3b341", "#79c0ff", "#d2a8ff", "#76e3ea", "#e6edf3"];

const repository = join(import.meta.dirname, "..");

/** Deploys the app, edits both the code and the server, and returns what the next deploy sends to a terminal. */
async function record(): Promise<string> {
  const [, app = ""] = /```ts\n(.*?)```/s.exec(readFileSync(join(repository, "README.md"), "utf8")) ?? [];
  const first = app.replace("images:debian/12", "busybox");
  const second = first.replace('"1GiB"', '"2GiB"').replace("profiles:", 'config: { "security.nesting": true }, $&');
  const sandbox = await startSandbox();
  // Inside the repository, the app can import lxdcdk by its name.
  const cwd = mkdtempSync(join(repository, "picture-"));
  const env = { ...process.env, ...sandbox.env, TERM: "xterm", NO_COLOR: "", CI: "", BIN: "../bin/lxdcdk.js" };
  const deploy = (source: string, command: string): string => {
    writeFileSync(join(cwd, "main.ts"), source);
    const args = ["--quiet", "--return", "--command", `stty cols ${COLUMNS} rows 50; $BIN ${command}`, "/dev/null"];
    return execFileSync("script", args, { cwd, env, encoding: "utf8" });
  };
  try {
    deploy(first, "deploy --yes");
    await sandbox.client("storage", "volume", "set", "default", "data", "snapshots.expiry=1d");
    // The line about the last deploy names this machine.
    return deploy(second, COMMAND).replace(/^.*Last deploy.*\r\n\r\n/, "");
  } finally {
    rmSync(cwd, { recursive: true });
    await sandbox.stop();
  }
}

function styleOf(cell: IBufferCell): string {
  const fill = COLOURS[cell.isFgPalette() ? cell.getFgColor() % 8 : 7];
  return `fill="${fill}"${cell.isBold() ? ' font-weight="bold"' : ""}${cell.isDim() ? ' fill-opacity=".6"' : ""}`;
}

function textOf(line: IBufferLine, row: number): string {
  const spans: { style: string; text: string }[] = [];
  for (let column = 0; column < line.translateToString(true).length; column++) {
    const cell = line.getCell(column);
    if (!cell) break;
    if (spans.at(-1)?.style !== styleOf(cell)) spans.push({ style: styleOf(cell), text: "" });
    (spans.at(-1) as { text: string }).text += cell.getChars() || " ";
  }
  const escaped = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const content = spans.map(({ style, text }) => `<tspan ${style}>${escaped(text)}</tspan>`).join("");
  return content && `<text x="${MARGIN}" y="${MARGIN + (row + 0.75) * CELL.height}">${content}</text>\n`;
}

const terminal = new xterm.Terminal({ cols: COLUMNS, rows: 50, allowProposedApi: true });
const output = await record();
await new Promise<void>((resolve) => terminal.write(`$ lxdcdk ${COMMAND}\r\n${output}`, resolve));
const screen = terminal.buffer.active;
const lines = Array.from({ length: screen.baseY + screen.cursorY }, (_, row) => screen.getLine(row) ?? []).flat();
const [width, height] = [Math.ceil(COLUMNS * CELL.width) + 2 * MARGIN, lines.length * CELL.height + 2 * MARGIN];
writeFileSync(
  join(repository, "docs/deploy.svg"),
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" xml:space="preserve" style="white-space:pre" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="14">
<title>lxdcdk ${COMMAND}</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${lines.map(textOf).join("")}</svg>
`,
);
