import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compose, MAX_BYTES, type Mapping, readPart, type Section } from "../../src/cloud-init/index.js";
import { readYaml } from "../../src/cloud-init/read-yaml.js";
import { evaluate, type Text } from "../../src/manifest/index.js";

const secret = { $token: "secret", from: "env", name: "PASSWORD" } as const;
const text = (...parts: Text[]): Text => ({ $token: "join", parts });
const read = (input: Text | Mapping, section: Section = "user-data") =>
  readPart(section, input, { path: "s/web/init", field: "data" });

function composed(inputs: (Text | Mapping)[], section: Section = "user-data", value = "hunter2"): string {
  const results = inputs.map((input, index) => readPart(section, input, { path: `s/web/${index}`, field: "data" }));
  expect(results.flatMap(({ errors }) => errors)).toEqual([]);
  return evaluate(compose(section, results.map(({ part }) => part) as any), () => value) as string;
}

function attachments(message: string) {
  return message
    .split("\n--lxdcdk-part")
    .slice(1, -1)
    .map((part) => {
      const end = part.indexOf("\n\n");
      const body = part.slice(end + 2);
      const encoded = part.slice(0, end).includes("base64");
      return [/Content-Type: ([^;]+)/.exec(part)![1], encoded ? Buffer.from(body, "base64").toString() : body];
    });
}

describe("a single text", () => {
  const clean = "#cloud-config\n# Grüße\npackages:   [ nginx ]\n\nruncmd:\n  - |\n    echo 日本語\n";

  test("keeps its bytes", () => expect(composed([clean])).toBe(clean));

  test.each([clean, "#!/bin/sh\necho é\n", "## template: jinja\n#cloud-config\nhostname: {{ v1.x }}\n"])(
    "is the same with a byte-order mark, CRLF and blank lines first",
    (saved) => expect(composed([`\ufeff\r\n  ${saved.replaceAll("\n", "\r\n")}`])).toBe(saved),
  );

  test("gets the header that cloud-init needs", () => {
    expect(composed(["packages: [git]\n"])).toBe("#cloud-config\npackages: [git]\n");
    expect(composed(["\ufeffversion: 2\n"], "network-config")).toBe("version: 2\n");
  });

  test("may be a secret as a whole", () => expect(composed([secret])).toBe("hunter2"));

  test.each([
    ["echo hello", /would not know what this text is/],
    ["#cloud-config\n- a\n", /must be a YAML mapping/],
    ["#cloud-config\nruncmd: [a\n", /not valid YAML.*line 3/],
    ["#cloud-config\nruncmd: [a]\nruncmd: [b]\n", /unique/],
    ["#cloud-config\na: &a [*a]\n", /circular/],
    [`#cloud-config\na: ${"[".repeat(70)}${"]".repeat(70)}`, /64 levels/],
    [`#cloud-config\na: ${"[".repeat(9000)}${"]".repeat(9000)}`, /64 levels/],
    [{ a: JSON.parse("[".repeat(64) + "]".repeat(64)) }, /64 levels/],
    [`#cloud-config\na: &a ${"[".repeat(40)}${"]".repeat(40)}\nb: ${"[".repeat(40)}*a${"]".repeat(40)}`, /64 levels/],
    [`#!/bin/sh\n${"é".repeat(MAX_BYTES / 2)}`, /limit is 1048576/],
    [text("#cloud-config\n", secret, ": 1\n"), /cannot be a key/],
    [text("## template: jinja\n", secret), /Jinja/],
  ])("is refused with its cause (%#)", (input, cause) => {
    expect(read(input).errors).toMatchObject([{ path: "s/web/init", message: expect.stringMatching(cause) }]);
  });
});

describe("several parts", () => {
  test("append lists and merge mappings, in order", () => {
    const result = composed([
      { packages: ["a"], apt: { sources: { one: { source: "1" } } }, timezone: "UTC" },
      "#cloud-config\npackages: [b]\napt: {sources: {two: {source: '2'}}}\ntimezone: UTC",
    ]);
    expect(readYaml(result)).toEqual({
      packages: ["a", "b"],
      apt: { sources: { one: { source: "1" }, two: { source: "2" } } },
      timezone: "UTC",
    });
  });

  test("name both sides of a conflict", () => {
    expect(() => composed([{ packages: ["a"] }, { ntp: { enabled: true } }, { ntp: { enabled: false } }])).toThrow(
      "s/web/2 data.ntp.enabled: s/web/1 and s/web/2 give different values for ntp.enabled.",
    );
  });

  test("keep what only looks like a number, a date or a boolean", () => {
    const result = composed(["a: [y, 08, 1e3, 00:11:22:33:44:55, 2030-01-01, yes, 010]", { b: ["yes", "22:22"] }]);
    expect(readYaml(result)).toEqual({
      a: ["y", "08", "1e3", "00:11:22:33:44:55", "2030-01-01", true, 8],
      b: ["yes", "22:22"],
    });
  });

  test("treat __proto__ and constructor as names", () => {
    const result = composed(["__proto__: [a]\nconstructor: [b]", "__proto__: [c]"]);
    expect(result).toBe("#cloud-config\n__proto__:\n  - a\n  - c\nconstructor:\n  - b\n");
  });

  test("refuse to lose what cannot be rewritten", () => {
    const binary = "#cloud-config\nwrite_files: [{path: /a, content: !!binary aGk=}]";
    expect(composed([binary])).toBe(binary);
    expect(() => composed([binary, {}])).toThrow(/data.write_files\[0\].content.*!!binary/);
    expect(() => composed(["a: 12345678901234567890", {}])).toThrow(/exactly/);
  });

  test("become a MIME message when some are scripts or templates", () => {
    const template = "## template: jinja\n#cloud-config\nruncmd: [{{ v1.x }}]\n";
    const scripts = ["#!/bin/sh\necho ü\n", "#!/bin/sh\n--lxdcdk-part--\n"];
    expect(attachments(composed([scripts[0]!, { packages: ["a"] }, template, scripts[1]!]))).toEqual([
      ["text/cloud-config", "#cloud-config\npackages:\n  - a\n"],
      ["text/x-shellscript", scripts[0]],
      ["text/jinja2", template],
      ["text/x-shellscript", scripts[1]],
    ]);
  });

  test("are held to the size limit together", () => {
    const half = `#!/bin/sh\n${"x".repeat(MAX_BYTES / 2)}`;
    expect(() => composed([half, half])).toThrow(/limit is 1048576/);
  });

  test("cannot include a finished MIME message", () => {
    expect(() => composed(["Content-Type: multipart/mixed\n", {}])).toThrow(/cannot be combined.*s\/web\/1/);
  });

  test("compose network-config, with or without its outer key", () => {
    const parts = ["network: {version: 2, ethernets: {eth0: {dhcp4: true}}}", { version: 2, ethernets: { eth1: {} } }];
    expect(readYaml(composed(parts, "network-config"))).toEqual({
      version: 2,
      ethernets: { eth0: { dhcp4: true }, eth1: {} },
    });
    expect(() => composed([{ version: 1, config: [] }, { version: 2 }], "network-config")).toThrow(/version/);
  });
});

describe("tokens", () => {
  test("arrive as they are, wherever they stand in YAML text", () => {
    const input = text("#cloud-config\npassword: ", secret, "\nfqdn: 'a", secret, "'\nx: |\n  ", secret, "\n");
    const hostile = fc.string({ unit: fc.constantFrom(..."a:#'\"\\-{[é\n", "yes", ": "), minLength: 1 });
    fc.assert(
      fc.property(hostile, (value) => {
        const expected = { password: value, fqdn: `a${value}`, x: `${value}\n` };
        expect(readYaml(composed([input], "user-data", value))).toEqual(expected);
      }),
      { seed: 1 },
    );
  });

  test("cannot break out of a MIME part", () => {
    const value = "\n--lxdcdk-part--\né";
    const message = composed([text("#!/bin/sh\n", secret), "#!/bin/sh\n"], "user-data", value);
    expect(attachments(message).map(([, body]) => body)).toEqual([`#!/bin/sh\n${value}`, "#!/bin/sh\n"]);
  });

  test("draw a warning only where a shell would read a bare secret", () => {
    const quoted = { $token: "encode", as: "shell", value: secret } as const;
    const { warnings } = read({ runcmd: [["echo", secret], text("echo ", quoted), text("echo ", secret)] });
    expect(warnings).toMatchObject([{ field: "data.runcmd[2]" }]);
    expect(read(text("#!/bin/sh\necho ", secret)).warnings).toHaveLength(1);
  });
});

describe("mistakes", () => {
  test.each<[Text | Mapping, string, RegExp]>([
    [{ packages: "git" }, "packages", /must be a list, but is text/],
    [{ write_files: [{ content: "x" }] }, "write_files[0].path", /required/],
    ["write_files: [{path: /a, permissions: 0644}]", "write_files[0].permissions", /must be text.*number/],
    [{ write_files: [{ path: "/a", permissions: "rw" }] }, "write_files[0].permissions", /octal/],
    [{ write_files: [{ path: "/a", contents: "x" }] }, "write_files[0]", /Did you mean "content"/],
    [{ users: ["default", { name: "a", lock_passwd: "no" }] }, "users[1].lock_passwd", /true or false/],
    [{ users: [{ shell: "/bin/sh" }] }, "users[0]", /needs a "name"/],
    ["runcmd:\n- echo a: b", "runcmd[0]", /text or a list, but is a mapping/],
    [{ runcmd: [["sleep", 5]] }, "runcmd[0][1]", /must be text/],
  ])("in cloud-config are named by their path (%#)", (input, field, message) => {
    expect(read(input).errors).toMatchObject([{ field: `data.${field}`, message: expect.stringMatching(message) }]);
  });

  test.each<[Mapping, string, RegExp]>([
    [{ version: 3 }, "version", /1 or 2/],
    [{ version: 1, config: [{ type: "wifi" }] }, "config[0].type", /one of physical/],
    [{ version: 1, config: [{ type: "vlan", name: "v", vlan_link: "eth0" }] }, "config[0].vlan_id", /required/],
    [
      { version: 1, config: [{ type: "physical", name: "e", subnets: [{ type: "static" }] }] },
      "config[0].subnets[0]",
      /address/,
    ],
    [{ version: 2, ethernets: { eth0: { addresses: ["10.0.0.5"] } } }, "ethernets.eth0.addresses[0]", /prefix/],
  ])("in network-config are named by their path (%#)", (input, field, message) => {
    expect(read(input, "network-config").errors).toMatchObject([
      { field: `data.${field}`, message: expect.stringMatching(message) },
    ]);
  });

  test("do not include unknown modules, which pass with a warning", () => {
    expect(read({ pakages: ["git"], puppet: {} })).toMatchObject({
      errors: [],
      warnings: [{ field: "data.pakages", mend: expect.stringContaining('Did you mean "packages"?') }],
    });
  });
});
