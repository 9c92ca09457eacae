import { type Command, InvalidArgumentError, Option } from "commander";
import { withoutColon } from "./settings.js";

export interface GlobalOptions {
  readonly app?: string;
  readonly context?: Record<string, string>;
  readonly remote?: string;
}

export function addGlobalOptions(program: Command): Command {
  return program
    .option("--app <file>", "the app, or a folder that synth wrote (default: as in lxdcdk.json, or main.ts)")
    .option("-c, --context <key=value>", "a value for the app to read (repeatable)", addAssignment)
    .option("--remote <name>", "the remote of stacks that name none", withoutColon)
    .option("--debug", "show stack traces");
}

export function addAssignment(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = pair.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as key=value.");
  return { ...earlier, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}

/** The flags that diff and deploy share. The lists hold construct paths or globs. */
export interface SelectionOptions {
  readonly only?: string[];
  readonly replace?: string[];
  readonly restart?: string[];
  readonly allowDataLoss?: string[];
  readonly adopt?: string[];
  readonly onDrift?: "revert" | "fail";
  readonly strict?: boolean;
  readonly snapshot?: boolean;
  readonly restoreFrom?: string;
}

export function addSelectionOptions(command: Command): Command {
  command
    .argument("[stacks...]", "the stacks to work on, by name or glob (default: all of the app's)")
    .optionsGroup("Selection and consent, by construct path or glob (repeatable):")
    .option("--only <path>", "only this, and what it depends on", addPath)
    .option("--replace <path>", "make this again, though nothing calls for it", addPath);
  return addConsentOptions(command)
    .optionsGroup("Options:")
    .option("--strict", "fail on a warning, and on a field that cannot be compared")
    .option("--snapshot", "snapshot the data that the deploy can alter, and keep each instance that it rebuilds")
    .option("--restore-from <folder>", "restore from this backup what would be created")
    .addOption(
      new Option("--on-drift <action>", "what to do about an edit made by hand (default: revert)").choices([
        "revert",
        "fail",
      ]),
    );
}

export function addConsentOptions(command: Command): Command {
  return command
    .option("--restart <path>", "allow this to be restarted, and carry out its pending restart", addPath)
    .option("--allow-data-loss <path>", "allow this to be deleted, rebuilt or restored", addPath)
    .option("--adopt <path>", "take this over, though it is not the stack's", addPath);
}

export function addPath(path: string, paths: string[] = []): string[] {
  // A flag that was given no path takes the next flag for one.
  if (path === "" || path.startsWith("-")) throw new InvalidArgumentError("Give a construct path, such as shop/db.");
  return [...paths, path];
}

/** The flags of every command that writes to a server. */
export interface WriteOptions {
  readonly yes?: boolean;
  readonly concurrency?: number;
  readonly failFast?: boolean;
  readonly lockTimeout?: number;
  readonly json?: boolean;
}

export function addWriteOptions(command: Command): Command {
  return command
    .option("-y, --yes", "approve the plan without being asked")
    .option("--concurrency <n>", "how many changes may run at once (default: 16)", positiveInteger)
    .option("--fail-fast", "start nothing new after any failure")
    .option("--lock-timeout <seconds>", "how long to wait for another run (default: 600)", wholeSeconds)
    .option("--json", "print the result as JSON");
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

function wholeSeconds(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number of seconds, 0 or more.");
  return Number(text);
}

/** The flags of the commands that work on deployed stacks, with or without the app. */
export interface StackOptions extends GlobalOptions, WriteOptions {
  readonly all?: boolean;
  readonly project?: string;
}

export function addStackOptions(command: Command): Command {
  addWriteOptions(command)
    .argument("[stacks...]", "the stacks, by name or glob")
    .option("--all", "all of the app's stacks");
  return addProjectOption(command);
}

export function addProjectOption(command: Command): Command {
  return command.option(
    "--project <name>",
    "the stack's home project (default: as the app says, or wherever it is found)",
  );
}
