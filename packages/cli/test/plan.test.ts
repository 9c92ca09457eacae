import { stripVTControlCharacters } from "node:util";
import type { FieldChange } from "@lxdcdk/lxd";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { renderFields } from "../src/render/fields.js";
import { renderMarkdown } from "../src/render/markdown.js";
import { renderPlan } from "../src/render/plan.js";
import { paint } from "../src/render/text.js";
import { awkwardText, CONTROL, change, field, plan, planFullOf } from "./fixtures.js";

const mixed = plan(
  [
    change("data", {
      noun: "volume",
      pool: "fast",
      action: "create",
      fields: [field(["config", "size"], null, "5GiB")],
    }),
    change("base", {
      noun: "profile",
      impact: "live",
      fields: [field(["config", "limits.cpu"], "2", "4", { impact: "live" })],
      reaches: [
        { project: "default", name: "web", path: "shop/web", impact: "live", fields: ["limits.cpu"] },
        { project: "lab", name: "legacy", path: null, impact: "live", fields: ["limits.cpu"] },
      ],
    }),
    change("db", {
      impact: "next-boot",
      fields: [
        field(["devices", "eth1", "network"], null, "internal", { impact: "live" }),
        field(["devices", "eth1", "type"], null, "nic", { impact: "live" }),
        field(["config", "security.privileged"], null, "true", { impact: "next-boot" }),
        field(["config", "limits.memory"], "4GiB", "1GiB", { impact: "live", cause: "drift" }),
        field(["config", "user.role"], "primary", null),
      ],
      notes: ["It keeps running."],
    }),
    change("old", { stack: "ci", path: "ci/old", action: "delete", impact: "data-loss", needs: ["allowDataLoss"] }),
  ],
  {
    pendingRestarts: [{ remote: "local", project: "default", name: "db", path: "shop/db", fields: ["raw.lxc"] }],
    notices: [{ path: "shop/db", source: "main.ts:9", message: "Its image has moved.", mend: "Use --replace." }],
  },
);

const fields = (...list: FieldChange[]) => paint(renderFields(change("db", { fields: list })));

describe("the plan", () => {
  it("groups by stack, aligns fields and sums up", () => {
    expect(paint(renderPlan(mixed))).toMatchInlineSnapshot(`
      "Stack shop on local

        + create volume fast/data (shop/data)
            + size  5GiB

        ~ update profile base (shop/base)  [live]
            ~ limits.cpu  2 → 4  [live]
            reaches 2 running instances:
              web (shop/web)                                 limits.cpu  [live]
              legacy (not owned by this app) in project lab  limits.cpu  [live]

        ~ update container db (shop/db)  [next-boot]
            + security.privileged  true         [next-boot]
            ~ limits.memory        4GiB → 1GiB  [live] [drift]
            - user.role            primary
            + device eth1
              + type               nic          [live]
              + network            internal     [live]
            # It keeps running.

      Stack ci on local

        - delete container old (ci/old)  [data-loss]  needs --allow-data-loss

      Pending restarts
        db (shop/db)  on local  raw.lxc
        # Deploy with --restart PATH, or restart them by hand.

      notice: shop/db (main.ts:9)
        Its image has moved.
        Use --replace.

      [next-boot]  stored now, in force after the next restart
      [data-loss]  data is deleted for good
      [drift]      changed on the server, and put back as the code has it

      Plan: 1 to create, 2 to update, 1 to delete (1 drifted). Worst impact: data-loss.
      "
    `);
  });

  it("says the same in colour", () => {
    const coloured = paint(renderPlan(mixed), true);
    expect(coloured).toContain("\u001b[31m2\u001b[39m → \u001b[32m4\u001b[39m");
    expect(stripVTControlCharacters(coloured)).toBe(paint(renderPlan(mixed)));
  });

  it("is one line when there is nothing to do", () => {
    expect(paint(renderPlan(plan([])))).toBe("No changes.\n");
  });

  it("lists masked keys with their source", () => {
    const masked = [{ ...change("data"), field: ["config", "size"], value: "1GiB", source: 'from pool "fast"' }];
    expect(paint(renderPlan(plan([], { masked })))).toMatch(/shop\/data\n.*size +1GiB +from pool "fast"/);
  });

  it("lets no control character through", () => {
    fc.assert(
      fc.property(awkwardText, (text) => {
        expect(paint(renderPlan(planFullOf(text)))).not.toMatch(CONTROL);
      }),
      { seed: 1 },
    );
  });
});

describe("a field", () => {
  it("shows neither side of a secret", () => {
    expect(fields(field(["config", "user.key"], "old\nkey", "new", { secret: true }))).toBe("~ user.key  (secret)\n");
  });

  it("does not pass a value that is not known yet for a removal", () => {
    expect(fields(field(["config", "user.db"], "10.0.0.2", null, { deferred: true }))).toBe(
      "~ user.db  10.0.0.2 → (known during the deploy)\n",
    );
  });

  it("quotes text whose edges would not show", () => {
    expect(fields(field(["description"], "", "db "))).toBe('~ description  "" → "db "\n');
  });

  it("shows several lines as a diff with context", () => {
    expect(fields(field(["content"], "a\nb\nc\nd\ne\nf\n", "a\nb\nc\nd\nE\nf\n"))).toMatchInlineSnapshot(`
      "~ content
          ┆ (line 3)
          │ c
          │ d
        - │ e
        + │ E
          │ f
      "
    `);
  });

  it("makes a change of line endings visible", () => {
    expect(fields(field(["content"], "a\r\n", "a\n"))).toContain("- │ a\\r\n  + │ a\n");
    expect(fields(field(["content"], "a\nb\n", "a\nb"))).toContain("no line break at the end");
  });

  it("shows one changed rule of many as one line", () => {
    const rule = (port: string) => ({ action: "allow", protocol: "tcp", destination_port: port });
    const text = fields(field(["ingress"], [rule("22"), rule("80")], [rule("22"), rule("443")]));
    expect(text.match(/^ +[-+] │.*"(\d+)"/gm)?.map((line) => line.trim()[0])).toEqual(["-", "+"]);
  });

  it("says how much of a long new text is left out", () => {
    expect(fields(field(["content"], null, "line\n".repeat(100)))).toContain("60 more lines");
  });
});

describe("the plan in Markdown", () => {
  it("has a table and a coloured diff", () => {
    expect(renderMarkdown(mixed)).toMatchInlineSnapshot(`
      "### Plan: 1 to create, 2 to update, 1 to delete (1 drifted). Worst impact: data-loss.

      | Action | Resource | Path | Impact | Needs |
      |---|---|---|---|---|
      | create | \`volume fast/data\` | \`shop/data\` | none |  |
      | update | \`profile base\` | \`shop/base\` | live |  |
      | update | \`container db\` | \`shop/db\` | next-boot |  |
      | delete | \`container old\` | \`ci/old\` | **data-loss** | \`--allow-data-loss\` |

      <details open>
      <summary>Details</summary>

      \`\`\`diff
      Stack shop on local

      +   create volume fast/data (shop/data)
      +       size  5GiB

      !   update profile base (shop/base)  [live]
      !       limits.cpu  2 → 4  [live]
            reaches 2 running instances:
              web (shop/web)                                 limits.cpu  [live]
              legacy (not owned by this app) in project lab  limits.cpu  [live]

      !   update container db (shop/db)  [next-boot]
      +       security.privileged  true         [next-boot]
      !       limits.memory        4GiB → 1GiB  [live] [drift]
      -       user.role            primary
      +       device eth1
      +         type               nic          [live]
      +         network            internal     [live]
            # It keeps running.

      Stack ci on local

      -   delete container old (ci/old)  [data-loss]  needs --allow-data-loss
      \`\`\`

      </details>

      \`\`\`text
      Pending restarts
        db (shop/db)  on local  raw.lxc
        # Deploy with --restart PATH, or restart them by hand.

      notice: shop/db (main.ts:9)
        Its image has moved.
        Use --replace.

      [next-boot]  stored now, in force after the next restart
      [data-loss]  data is deleted for good
      [drift]      changed on the server, and put back as the code has it
      \`\`\`
      "
    `);
  });

  it("does not mark a list item in unchanged text as removed", () => {
    const edit = change("db", { fields: [field(["content"], "- a\n- b\n", "- a\n- c\n")] });
    expect(renderMarkdown(plan([edit])).match(/^- .*/gm)).toEqual([expect.stringMatching(/│ - b$/)]);
  });

  it("keeps any text inside its cell or fence", () => {
    fc.assert(
      fc.property(awkwardText, (text) => {
        const markdown = renderMarkdown(planFullOf(text));
        expect(markdown).not.toMatch(CONTROL);
        const outside = markdown
          .replace(/^(`{3,})(diff|text)\n[\s\S]*?^ {0,3}\1`* *$/gm, "FENCE")
          .replace(/`[^`|\\\n]+`|<code>([\p{L}\d /-]|&#\d+;)+<\/code>/gu, "CODE");
        expect(outside).toMatch(
          /\| update \| CODE \| CODE \| none \| {2}\|\n\n<details open>\n.*\n\nFENCE\n\n<\/details>\n\nFENCE\n$/,
        );
      }),
      { seed: 2 },
    );
  });
});

it("does not repeat the impact of something new on each of its fields", () => {
  const fields = [field(["mode"], null, "0644", { impact: "live" })];
  expect(paint(renderFields(change("page", { action: "create", impact: "live", fields })))).toBe("+ mode  0644\n");
});

describe("a plan that lifts a protection", () => {
  const lifting = plan([change("web"), change("db", { liftsProtection: true })]);

  it("says so at its top and in its summary", () => {
    const lines = stripVTControlCharacters(paint(renderPlan(lifting)))
      .trimEnd()
      .split("\n");
    expect(lines.slice(0, 2)).toEqual(["This plan lifts the protection of:", expect.stringContaining("shop/db")]);
    expect(lines.at(-1)).toContain("Lifts 1 protection.");
    expect(renderMarkdown(lifting)).toMatch(/^### .*Lifts 1 protection\.\s+```text\nThis plan lifts/);
  });
});
