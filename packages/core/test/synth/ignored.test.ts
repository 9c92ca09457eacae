import { expect, test } from "vitest";
import { Container } from "../../src/index.js";
import { warningsOf } from "./support.js";

const props = { limits: { cpu: 1 }, privileged: true, nics: { eth0: { network: "br0", ipv4Address: "10.0.0.2" } } };
const ignoring = (...ignoreChanges: string[]) => warningsOf((s) => new Container(s, "it", { ...props, ignoreChanges }));

test.each([
  ["limits", "limits.cpu"],
  ["privileged", "security.privileged"],
  ["nics.eth0", "devices.eth0"],
  ["nics.*", "devices.eth0"],
  ["nics.eth0.ipv4Address", "devices.eth0.ipv4.address"],
])("ignoreChanges with the property %s is pointed to %s", (property, key) => {
  expect(ignoring(property)).toEqual([expect.stringContaining(`ignores nothing. Write "${key}".`)]);
});

test("ignoreChanges takes the server's keys, declared or not", () => {
  expect(ignoring("limits.*", "limits.cpu", "devices", "devices.eth0", "user.*", "image", "*")).toEqual([]);
});
