import fc from "fast-check";
import { expect, it } from "vitest";
import { renderDot, renderMermaid, withWrites } from "../src/render/graph.js";
import { awkwardText, CONTROL, change } from "./fixtures.js";

const graph = withWrites(
  {
    nodes: [
      { path: "net/br0", stack: "net", kind: "network", name: "br0" },
      { path: "shop/db", stack: "shop", kind: "instance", name: "db" },
    ],
    edges: [{ from: "shop/db", to: "net/br0" }],
  },
  [change("db", { impact: "next-boot" }), change("old", { action: "delete", impact: "data-loss" })],
);

it("draws Mermaid, with changes coloured and what left the code added", () => {
  expect(renderMermaid(graph)).toMatchInlineSnapshot(`
    "flowchart RL
      subgraph s0["net"]
        n0["network br0"]
      end
      subgraph s1["shop"]
        n1["instance db<br>update, next-boot"]:::next_boot
        n2["instance old<br>delete, data-loss"]:::data_loss
      end
      n1 --> n0
      classDef next_boot fill:#d8b9ff,color:#000
      classDef data_loss fill:#ff8182,color:#000
    "
  `);
});

it("draws DOT", () => {
  expect(renderDot(graph)).toMatchInlineSnapshot(`
    "digraph {
      rankdir=RL;
      node [shape=box];
      subgraph cluster_0 {
        label="net";
        n0 [label="network br0"];
      }
      subgraph cluster_1 {
        label="shop";
        n1 [label="instance db\\nupdate, next-boot", style=filled, fillcolor="#d8b9ff"];
        n2 [label="instance old\\ndelete, data-loss", style=filled, fillcolor="#ff8182"];
      }
      n1 -> n0;
    }
    "
  `);
});

it("shows the worse of two changes to one path", () => {
  const changes = [change("db", { action: "delete", impact: "data-loss" }), change("db", { action: "create" })];
  expect(withWrites({ nodes: [], edges: [] }, changes).nodes).toMatchObject([{ action: "delete" }]);
});

it("keeps any name inside its label", () => {
  const named = (name: string) => ({ nodes: [{ path: name, stack: name, kind: "instance", name }], edges: [] });
  const mermaid = (name: string) => renderMermaid(named(name)).replace(/"([\p{L}\d ,./-]|#\d+;)*"/gu, "LABEL");
  const dot = (name: string) => renderDot(named(name)).replace(/"([^"\\&\n]|\\["\\]|&amp;)*"/g, "LABEL");
  fc.assert(
    fc.property(awkwardText, (name) => {
      expect(mermaid(name)).toBe(mermaid("db"));
      expect(dot(name)).toBe(dot("db"));
      expect(renderDot(named(name))).not.toMatch(CONTROL);
    }),
    { seed: 5 },
  );
});
