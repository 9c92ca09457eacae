import { type Command, Option } from "commander";
import { loadApp } from "../app/load.js";
import { selectStacks } from "../app/stacks.js";
import type { GlobalOptions } from "../options.js";
import { type Graph, renderDot, renderMermaid, withWrites } from "../render/graph.js";
import { renderJson } from "../render/text.js";
import { stdout } from "../terminal.js";
import { withEngine } from "../workflow/engine.js";
import { planApp } from "../workflow/plan-app.js";

const FORMATS = { mermaid: renderMermaid, dot: renderDot };

interface GraphOptions extends GlobalOptions {
  readonly format: keyof typeof FORMATS;
  readonly impact?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description("draw what depends on what; needs no server")
    .argument("[stacks...]", "the stacks to draw (default: all of the app's)")
    .addOption(
      new Option("--format <format>", "the diagram's language").choices(Object.keys(FORMATS)).default("mermaid"),
    )
    .option("--impact", "plan against the server, and colour the changes by impact")
    .addOption(new Option("--json", "print nodes and edges as JSON").conflicts("format"))
    .action((stacks: string[]) => graph(stacks, command.optsWithGlobals()));
}

async function graph(names: string[], options: GraphOptions): Promise<void> {
  const { dependencyGraph } = await import("@lxdcdk/lxd");
  const { app, plan } = options.impact
    ? await withEngine(options, (engine) => planApp(engine, names, options))
    : { app: await loadApp(options), plan: undefined };
  const stacks = selectStacks(app.manifest, names).map((stack) => stack.name);
  const drawn = withWrites(partOf(dependencyGraph(app.manifest), new Set(stacks)), plan?.changes ?? []);
  stdout.write(options.json ? renderJson(drawn) : FORMATS[options.format](drawn));
}

/** The stacks' own resources, and those of other stacks that they use directly. */
function partOf({ nodes, edges }: Graph, stacks: ReadonlySet<string>): Graph {
  const own = new Set(nodes.filter((node) => stacks.has(node.stack)).map((node) => node.path));
  const needs = edges.filter((edge) => own.has(edge.from));
  const used = new Set(needs.map((edge) => edge.to));
  return { nodes: nodes.filter(({ path }) => own.has(path) || used.has(path)), edges: needs };
}
