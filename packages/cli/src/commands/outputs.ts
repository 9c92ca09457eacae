import { asText, LxdcdkError, type StackManifest } from "@lxdcdk/core/manifest";
import type { Engine, OutputValue, StackStatus } from "@lxdcdk/lxd";
import { type Command, Option } from "commander";
import { loadApp } from "../app/load.js";
import { withSources } from "../app/sources.js";
import { selectStacks } from "../app/stacks.js";
import type { GlobalOptions } from "../options.js";
import { ansibleInventory } from "../render/inventory.js";
import { outputPath, outputsByStack, renderOutputs } from "../render/outputs.js";
import { renderProblems } from "../render/problems.js";
import { escapeControls, groupBy, renderJson } from "../render/text.js";
import { renderYaml } from "../render/yaml.js";
import { stderr, stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";

interface OutputsOptions extends GlobalOptions {
  readonly json?: boolean;
  readonly showSensitive?: boolean;
  readonly raw?: string;
  readonly ansible?: boolean;
}

export function define(command: Command): void {
  command
    .description("print the app's outputs, or an Ansible inventory")
    .argument("[stacks...]", "the stacks to read (default: all of the app's)")
    .option("--json", "print JSON")
    .option("--show-sensitive", "also print sensitive values")
    .addOption(
      new Option("--raw <name>", "print one value alone, as NAME or STACK/NAME").conflicts(["json", "ansible"]),
    )
    .option("--ansible", "print an inventory of the stacks' instances")
    .action((stacks: string[]) => outputs(stacks, command.optsWithGlobals()));
}

function outputs(names: string[], options: OutputsOptions): Promise<void> {
  return withEngine(options, async (engine) => {
    const app = await loadApp(options);
    const stacks = selectStacks(app.manifest, names);
    if (options.ansible) {
      const deployed = await statusOf(engine, stacks);
      const absent = stacks.filter(({ name }) => !deployed.some((stack) => stack.name === name));
      const warnings = absent.map(({ name }) => ({ path: name, message: "It is not deployed, so it has no hosts." }));
      stderr.print(renderProblems("warning", warnings));
      const inventory = ansibleInventory(deployed);
      return stdout.write(options.json ? renderJson(inventory) : renderYaml(inventory));
    }
    const values = await withSources(
      app,
      engine.outputs(app.manifest, names.length > 0 ? stacks.map(({ name }) => name) : undefined),
    );
    if (options.raw !== undefined) printRaw(values, options.raw, options);
    else if (options.json) printJson(values, options);
    else if (values.length === 0) stderr.print([["There are no outputs."]]);
    else stdout.print(renderOutputs(values, options.showSensitive));
  });
}

async function statusOf(engine: Engine, stacks: readonly StackManifest[]): Promise<StackStatus[]> {
  const lists = [...groupBy(stacks, (stack) => stack.remote)].map(async ([remote, declared]) => {
    const deployed = await engine.list(remote);
    return declared.flatMap(({ name, project }) => {
      const found = deployed.filter((stack) => stack.name === name && (project ?? stack.project) === stack.project);
      if (found.length <= 1) return found;
      const message = `There is a stack "${name}" in each of the projects ${found.map((stack) => stack.project).join(", ")}.`;
      throw new LxdcdkError({ message, mend: "Give the stack its `project` in the app." });
    });
  });
  return (await Promise.all(lists)).flat();
}

function printJson(values: readonly OutputValue[], { showSensitive }: OutputsOptions): void {
  const nulls = values.flatMap((output) => {
    const reason = whyNotShown(output, showSensitive);
    return reason ? [{ path: outputPath(output), message: reason }] : [];
  });
  stderr.print(renderProblems("warning", nulls));
  stdout.write(renderJson(outputsByStack(values, showSensitive)));
}

function printRaw(values: readonly OutputValue[], name: string, { showSensitive }: OutputsOptions): void {
  const matches = values.filter((output) => output.name === name || outputPath(output) === name);
  const [output] = matches;
  if (!output || matches.length > 1) {
    const choices = (output ? matches : values).map(outputPath).join(", ");
    const message = `${output ? "More than one" : "No"} output is named "${name}".`;
    throw new LxdcdkError({ message, mend: choices && `Give one of: ${choices}.` });
  }
  const reason = whyNotShown(output, showSensitive);
  if (reason) throw new LxdcdkError({ path: outputPath(output), message: reason });
  const text = asText(output.value);
  stdout.write(stdout.isTerminal ? `${escapeControls(text)}\n` : text);
}

function whyNotShown({ unavailable, sensitive }: OutputValue, showSensitive = false): string | undefined {
  if (unavailable !== undefined) return `This output is unavailable: ${unavailable}`;
  return sensitive && !showSensitive ? "This output is sensitive. Add --show-sensitive to print it." : undefined;
}
