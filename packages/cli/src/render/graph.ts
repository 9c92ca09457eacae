import type { Action, Change, Impact } from "@lxdcdk/lxd";
import { groupBy, printable } from "./text.js";
import { IMPACTS } from "./vocabulary.js";

export interface GraphNode {
  readonly path: string;
  readonly stack: string;
  readonly kind: string;
  readonly name: string;
  readonly action?: Action;
  readonly impact?: Impact;
}

export interface Graph {
  readonly nodes: readonly GraphNode[];
  /** `from` needs `to`. */
  readonly edges: readonly { readonly from: string; readonly to: string }[];
}

/** Marks the nodes that a plan changes, and adds those that have left the code. */
export function withWrites(graph: Graph, changes: readonly Change[]): Graph {
  const nodes = new Map(graph.nodes.map((node) => [node.path, node]));
  const severity = Object.keys(IMPACTS);
  // A path can have two changes, a delete and a create. The worse one comes last, and is shown.
  const worstLast = changes.toSorted((one, other) => severity.indexOf(one.impact) - severity.indexOf(other.impact));
  for (const { path, stack, kind, name, action, impact } of worstLast) {
    nodes.set(path, { path, stack, kind, name, ...nodes.get(path), action, impact });
  }
  return { nodes: [...nodes.values()], edges: graph.edges };
}

export function renderMermaid(graph: Graph): string {
  const { stacks, edges } = numbered(graph);
  // Between quotes Mermaid still reads HTML, Markdown and directives, but not in its numeric entities.
  const asText = (text: string): string =>
    printable(text).replace(/[^\p{L}\p{N} ,./-]/gu, (character) => `#${character.codePointAt(0)};`);
  const styleOf = (impact: Impact): string => impact.replace("-", "_");
  const impacts = new Set(graph.nodes.flatMap((node) => node.impact ?? []));
  return [
    "flowchart RL",
    ...stacks.flatMap(([stack, nodes], index) => [
      `  subgraph s${index}["${asText(stack)}"]`,
      ...nodes.map((node) => {
        const style = node.impact ? `:::${styleOf(node.impact)}` : "";
        return `    ${node.id}["${labelOf(node).map(asText).join("<br>")}"]${style}`;
      }),
      "  end",
    ]),
    ...edges.map(([from, to]) => `  ${from} --> ${to}`),
    ...[...impacts].map((impact) => `  classDef ${styleOf(impact)} fill:${IMPACTS[impact].fill},color:#000`),
    "",
  ].join("\n");
}

export function renderDot(graph: Graph): string {
  const { stacks, edges } = numbered(graph);
  // Graphviz reads HTML's entities even in plain labels.
  const asText = (text: string): string => printable(text).replace(/["\\]/g, "\\$&").replaceAll("&", "&amp;");
  return [
    "digraph {",
    "  rankdir=RL;",
    "  node [shape=box];",
    ...stacks.flatMap(([stack, nodes], index) => [
      `  subgraph cluster_${index} {`,
      `    label="${asText(stack)}";`,
      ...nodes.map((node) => {
        const style = node.impact ? `, style=filled, fillcolor="${IMPACTS[node.impact].fill}"` : "";
        return `    ${node.id} [label="${labelOf(node).map(asText).join("\\n")}"${style}];`;
      }),
      "  }",
    ]),
    ...edges.map(([from, to]) => `  ${from} -> ${to};`),
    "}",
    "",
  ].join("\n");
}

function labelOf({ kind, name, action, impact }: GraphNode): string[] {
  return [`${kind} ${name}`, ...(action ? [impact === "none" ? action : `${action}, ${impact}`] : [])];
}

/** Nodes are known by number, so that no name can be taken for syntax. */
function numbered(graph: Graph) {
  const nodes = graph.nodes.map((node, index) => ({ ...node, id: `n${index}` }));
  const ids = new Map(nodes.map((node) => [node.path, node.id]));
  return {
    stacks: [...groupBy(nodes, (node) => node.stack)],
    edges: graph.edges.map(({ from, to }) => [ids.get(from), ids.get(to)]).filter((ends) => ends.every(Boolean)),
  };
}
