import type { Command } from "commander";
import { loadApp } from "../app/load.js";
import { selectStacks } from "../app/stacks.js";
import type { GlobalOptions } from "../options.js";
import { renderJson } from "../render/text.js";
import { renderYaml } from "../render/yaml.js";
import { stdout } from "../terminal.js";

interface SynthOptions extends GlobalOptions {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly strict?: boolean;
}

export function define(command: Command): void {
  command
    .description("write lxdcdk.out/ and print the manifest; needs no server")
    .argument("[stacks...]", "the stacks to print (default: all of the app's)")
    .option("--json", "print JSON instead of YAML")
    .option("--strict", "fail on a warning")
    .option("-q, --quiet", "print nothing")
    .action((stacks: string[]) => synth(stacks, command.optsWithGlobals()));
}

async function synth(stacks: string[], options: SynthOptions): Promise<void> {
  const { manifest } = await loadApp(options);
  const selected = { ...manifest, stacks: selectStacks(manifest, stacks) };
  if (!options.quiet) stdout.write(options.json ? renderJson(selected) : renderYaml(selected));
}
