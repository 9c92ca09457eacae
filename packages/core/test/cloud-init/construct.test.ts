import { join } from "node:path";
import { CloudInit, type CloudInitProps, Container, Profile } from "@lxdcdk/core";
import { Construct } from "constructs";
import { expect, test } from "vitest";
import { folderWith } from "../../../../test/support/sources.js";
import { synthesized } from "../guest/support.js";

const withParts = (...parts: CloudInitProps[]) =>
  synthesized((container) => parts.map((props, index) => new CloudInit(container, `p${index}`, props)));
const saved = (content: string | Uint8Array) => join(folderWith({ saved: content }), "saved");

test("a library's part adds to the user's, in the order in which they were made", () => {
  const { resources } = synthesized((container) => {
    const library = new Construct(container, "library");
    new CloudInit(container, "mine", { userData: { packages: ["b"] }, userDataFile: saved("packages: [a]") });
    new CloudInit(library, "init", { userData: { packages: ["c"] }, onChange: "restart" });
  });
  expect(resources.c).toMatchObject({
    spec: { config: { "cloud-init.user-data": "#cloud-config\npackages:\n  - a\n  - b\n  - c\n" } },
    options: { onCloudInitChange: "restart" },
  });
});

test.each(["userDataFile", "vendorDataFile", "networkConfigFile"])("%s is the same however it was saved", (field) => {
  const text = field === "networkConfigFile" ? "# Büro\nversion: 2\n" : "#cloud-config\nfinal_message: 完了\n";
  const configOf = (content: string | Uint8Array) => withParts({ [field]: saved(content) }).resources.c!.spec.config!;
  expect(Object.values(configOf(`\ufeff${text.replaceAll("\n", "\r\n")}`))).toEqual([text]);
  expect(() => configOf(Buffer.from(`\ufeff${text}`, "utf16le"))).toThrow("it is not UTF-8 text");
});

test("legacyKeys moves every part to the keys that old images read", () => {
  const { resources } = withParts({ userData: { hostname: "a" } }, { networkConfig: { version: 2 }, legacyKeys: true });
  expect(Object.keys(resources.c!.spec.config!)).toEqual(["user.network-config", "user.user-data"]);
});

test("a mistake names its part and its place, and an unknown module only warns", () => {
  expect(() => withParts({}, { userData: { write_files: [{ path: "/a", mode: "0644" } as never] } })).toThrow(
    /s\/c\/p1 userData\.write_files\[0\].*has no "mode" here/,
  );
  expect(withParts({ userData: { pakages: [] } }).warnings).toMatchObject([
    { path: "s/c/p0", field: "userData.pakages" },
  ]);
});

test("settings that cannot hold are refused", () => {
  expect(() => withParts({ onChange: "restart" }, { onChange: "rebuild" })).toThrow('s/c/p0 says "restart"');
  expect(() =>
    synthesized((_, stack) => new CloudInit(new Profile(stack, "p"), "init", { onChange: "ignore" })),
  ).toThrow('"ignore" cannot work on a profile');
  const besideRawKey = () =>
    synthesized((_, stack) => {
      const container = new Container(stack, "raw", { config: { "user.user-data": "#cloud-config" } });
      new CloudInit(container, "init", { userData: { hostname: "a" } });
    });
  expect(besideRawKey).toThrow('has "user.user-data" too');
});
