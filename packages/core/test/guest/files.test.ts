import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Container, GuestDirectory, GuestFile, type GuestFileProps, Secret } from "@lxdcdk/core";
import { describe, expect, test } from "vitest";
import { folderWith } from "../../../../test/support/sources.js";
import { synthesized } from "./support.js";

const file = (props: Partial<GuestFileProps>) =>
  synthesized((container) => new GuestFile(container, "f", { path: "/etc/f", ...props }));
const specOf = (props: Partial<GuestFileProps>) => file(props).resources.f!.spec;
const saved = (content: string | Uint8Array) => join(folderWith({ saved: content }), "saved");

describe("a file", () => {
  test("lives in its instance, under its path in one spelling", () => {
    const { resources } = synthesized((_, stack) => {
      const container = new Container(stack, "other", { image: "debian", project: "p" });
      new GuestFile(container, "f", { path: "/etc//a/../f", content: "x" });
    });
    expect(resources["other/f"]).toMatchObject({
      name: "/etc/f",
      parent: "other",
      project: "p",
      dependsOn: ["s/other"],
    });
  });

  test("takes 16 MiB inline or as text, and more only as a source", () => {
    const most = "é".repeat(8 * 2 ** 20);
    const tooMuch = `${most}x`;
    expect(specOf({ content: most }).content).toHaveLength(most.length);
    for (const props of [
      { content: tooMuch },
      { content: Buffer.from(tooMuch) },
      { source: saved(tooMuch), text: true },
    ]) {
      expect(() => file(props)).toThrow("16777217 bytes, and the limit is 16 MiB");
    }
    expect(specOf({ source: saved(tooMuch) }).size).toBe(16 * 2 ** 20 + 1);
  });

  test("is private by default only if it holds a secret", () => {
    expect(specOf({ content: "x" }).mode).toBe("0644");
    expect(specOf({ content: `a${Secret.fromEnv("X")}` }).mode).toBe("0600");
  });

  test.each<[number | string, string]>([
    [0o644, "0644"],
    [0o755, "0755"],
    [0o777, "0777"],
    [0o4755, "4755"],
    ["600", "0600"],
    ["0o1777", "1777"],
  ])("takes the mode %s as %s", (mode, text) => expect(specOf({ content: "", mode }).mode).toBe(text));

  test("keeps a source's bytes, and names it by content alone", () => {
    const bytes = Buffer.from("\ufeffGrüße\r\n");
    const { resources, assets } = file({ source: saved(bytes) });
    const { spec } = resources.f!;
    expect(readFileSync(assets.get(spec.asset as string)!)).toEqual(bytes);
    expect(specOf({ source: pathToFileURL(saved(bytes)) })).toEqual(spec);
    expect(specOf({ content: bytes })).toEqual(spec);
  });

  test("as text, is the same however it was saved", () => {
    const windows = "\ufeff#!/bin/sh\r\necho 日本語\r\n";
    for (const given of [{ source: saved(windows) }, { content: windows }, { content: Buffer.from(windows) }]) {
      expect(specOf({ ...given, text: true }).content).toBe("#!/bin/sh\necho 日本語\n");
      expect(() => specOf(given)).toThrow("has a byte-order mark and CRLF line endings, so it would not run");
      expect(specOf({ ...given, text: false })).toEqual(expect.objectContaining({ mode: "0644" }));
    }
    expect(() => specOf({ source: saved(Buffer.from("\ufeffé", "utf16le")), text: true })).toThrow("not UTF-8 text");
  });

  test.each<[Partial<GuestFileProps>, RegExp]>([
    [{}, /either `content` or `source`/],
    [{ content: "a", source: "b" }, /and not both/],
    [{ content: "", path: "etc/f" }, /absolute path/],
    [{ content: "", path: "/etc/" }, /ends with a slash/],
    [{ content: "", mode: 644 }, /644 is 1204 in octal.*"0644"/],
    [{ content: "", mode: 440 }, /"0440"/],
    [{ content: "", mode: "rw-" }, /a mode such as/],
    [{ content: "", uid: -1 }, /numeric id/],
    [{ source: "/no/such/file" }, /Cannot read \/no\/such\/file/],
    [{ source: import.meta.dirname }, /not a regular file/],
  ])("is refused with its cause (%#)", (props, cause) => expect(() => file(props)).toThrow(cause));

  test("needs an instance around it, and a path of its own", () => {
    const props = { path: "/a", content: "" };
    expect(() => synthesized((_, stack) => new GuestFile(stack, "f", props))).toThrow("must be inside an instance");
    const beside = (path: string) => () =>
      synthesized((container) => [
        new GuestFile(container, "f", props),
        new GuestFile(container, "g", { ...props, path }),
      ]);
    expect(beside("//a")).toThrow("also declared by s/c/f");
    expect(beside("/a/b")).toThrow("lies below /a, which s/c/f declares as a file");
  });
});

describe("a directory", () => {
  const tree = (source: string) =>
    synthesized((container) => new GuestDirectory(container, "d", { path: "/srv", source, fileMode: "0640", uid: 3 }));

  test("has a resource for each entry, which waits for its folder", () => {
    const source = folderWith({ ".hidden": "", "bin/run": "", "bin/é 100%": "" });
    chmodSync(join(source, "bin/run"), 0o700);
    const { c: _, ...entries } = tree(source).resources;
    expect(
      Object.values(entries).map(({ name, spec, dependsOn }) => [name, spec.mode, spec.uid, dependsOn?.at(-1)]),
    ).toEqual([
      ["/srv", "0755", 3, "s/c"],
      ["/srv/.hidden", "0640", 3, "s/c/d"],
      ["/srv/bin", "0755", 3, "s/c/d"],
      ["/srv/bin/run", "0750", 3, "s/c/d/bin"],
      ["/srv/bin/é 100%", "0640", 3, "s/c/d/bin"],
    ]);
  });

  test("takes the executable files from the code where it names them, whatever the file system says", () => {
    const source = folderWith({ "bin/run": "", notes: "" });
    chmodSync(join(source, "notes"), 0o700);
    const modesWith = (executable: boolean | string[]) =>
      Object.values(synthesized((c) => new GuestDirectory(c, "d", { path: "/srv", source, executable })).resources)
        .filter(({ kind }) => kind === "guest-file")
        .map(({ spec }) => spec.mode);
    expect([["bin/**"], true, false].map(modesWith)).toEqual([
      ["0755", "0644"],
      ["0755", "0755"],
      ["0644", "0644"],
    ]);
  });

  test.each([
    ["../outside", "leads out of the source"],
    [".", "link to a folder that holds it"],
    ["nowhere", "no such file"],
  ])("refuses a link to %s", (target, cause) => {
    const source = join(folderWith({ outside: "", "source/file": "" }), "source");
    symlinkSync(target, join(source, "link"));
    expect(() => tree(source)).toThrow(cause);
  });

  test("refuses more entries than an instance can record", () => {
    const source = folderWith(Object.fromEntries(Array.from({ length: 1100 }, (_, index) => [index, ""])));
    expect(() => tree(source)).toThrow("at most 1000 files");
  });
});
