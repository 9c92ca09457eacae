import { crc32 } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Container, Network, Output, Profile, Secret, Stack } from "../../src/index.js";
import { evaluate, type Token } from "../../src/manifest/index.js";
import { parseText, tokenString } from "../../src/synth/tokens.js";
import { errorsOf, manifestOf, reportOf, resourceOf, SEEDED } from "./support.js";

describe("in a manifest", () => {
  test("tokens are explicit, inside text and across stacks", () => {
    const { spec } = resourceOf((s, app) => {
      const db = new Container(new Stack(app, "t"), "db");
      new Container(s, "it", { environment: { URL: `pg://${Secret.fromEnv("PW")}@${db.ipv4AddressOf("eth1")}` } });
    });
    expect(spec.config?.["environment.URL"]).toEqual({
      $token: "join",
      parts: [
        "pg://",
        { $token: "secret", from: "env", name: "PW" },
        "@",
        { $token: "attribute", path: "t/db", attribute: "ipv4Address", key: "eth1" },
      ],
    });
  });

  test("an output is sensitive if it holds a secret at any depth", () => {
    const { stacks } = manifestOf((s) => new Output(s, "it", { value: { a: [Secret.fromFile("key")] } }));
    expect(stacks[0]!.outputs.it).toEqual({
      sensitive: true,
      value: { a: [{ $token: "secret", from: "file", name: "key" }] },
    });
  });

  test("a token passes for a value of any type", () => {
    expect(errorsOf((s) => new Profile(s, "it", { limits: { memory: Secret.fromEnv("M") } }))).toEqual([]);
  });
});

describe("what is declared", () => {
  test("is plain text", () => {
    manifestOf((s) => {
      const net = new Network(s, "br0", { ipv4: { address: "10.1.2.1/23" }, ipv6: { address: "fd42::1/64" } });
      const db = new Container(s, "db", { nics: { eth0: { network: net, ipv4Address: "10.1.2.9" } } });
      expect([net.ipv4Cidr, net.ipv4Gateway, net.ipv6Cidr, db.ipv4Address]).toEqual([
        "10.1.2.0/23",
        "10.1.2.1",
        "fd42::/64",
        "10.1.2.9",
      ]);
    });
  });

  test("does not stand in for a profile's first NIC", () => {
    manifestOf((s) => {
      const db = new Container(s, "db", { nics: { eth1: { network: "br1", ipv4Address: "10.0.0.9" } } });
      expect(parseText(db.ipv4Address)).toEqual({ $token: "attribute", path: "s/db", attribute: "ipv4Address" });
    });
  });

  test("cannot be overridden once it has been read", () => {
    const report = reportOf((s) => {
      const net = new Network(s, "br0", { ipv4: { address: "10.0.0.1/24" } });
      new Output(s, "gateway", { value: net.ipv4Gateway });
      net.addOverride(["config", "ipv4.address"], "10.9.0.1/24");
    });
    expect(report).toEqual([expect.stringContaining("before an override changed it")]);
  });
});

describe("a token is refused", () => {
  const secret = Secret.fromEnv("X");

  test.each<[string, (token: string) => string]>([
    ["split at a dot", (token) => token.split(".").slice(0, 1).join(".")],
    ["split at a slash", (token) => token.split("/")[1]!],
    ["split at a colon", (token) => token.split(":")[0]!],
    ["in capitals", (token) => token.toUpperCase()],
    ["with its dots replaced", (token) => token.replaceAll(".", "-")],
    ["encoded for a URL", encodeURIComponent],
    ...["", "a", "ab"].map((before): [string, (token: string) => string] => [
      `in base64 after "${before}"`,
      (token) => btoa(before + token),
    ]),
  ])("%s", (_, damage) => {
    expect(reportOf((s) => new Profile(s, "it", { environment: { A: damage(secret) } }))).toEqual([
      expect.stringContaining("s/it environment.A: A deploy-time value was cut"),
    ]);
  });

  test("where the value is needed before the deploy, and is never shown", () => {
    const report = reportOf((s) => {
      new Profile(s, "a", { name: secret });
      new Profile(s, "b", { config: { [secret]: "1" } });
      new Container(s, "c", { image: secret, profiles: [secret] });
      new Output(s, "d", { value: { [secret]: 1 } });
    });
    expect(report).toHaveLength(5);
    expect(report.join()).not.toContain("~token");
    expect(reportOf((s) => new Profile(s, secret, { name: "a" }))).toEqual([
      "s: The id of a construct cannot hold a deploy-time value.",
    ]);
  });
});

describe("the parser", () => {
  const text = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("$", "${", "}", "lxdcdk", "~token", "/0:"));
  const token: fc.Arbitrary<Token> = fc.oneof(
    text.map((name) => ({ $token: "secret", from: "env", name }) as const),
    fc.tuple(text, text).map(([path, key]) => ({ $token: "attribute", path, attribute: "config", key }) as const),
  );

  test("reads back any mixture of text and tokens", () => {
    const parts = fc.array(fc.oneof(text, token));
    const property = fc.property(parts, (parts) => {
      const join = (write: (token: Token) => string) =>
        parts.map((it) => (typeof it === "string" ? it : write(it))).join("");
      fc.pre(!join(() => "|").includes("lxdcdk~token"));
      expect(evaluate(parseText(join(tokenString))!, JSON.stringify)).toBe(join(JSON.stringify));
    });
    fc.assert(property, SEEDED);
  });

  test("notices any one change to a token", () => {
    const property = fc.property(token, fc.nat(), fc.constantFrom("", "A", "7", "-", " "), (token, at, other) => {
      const whole = tokenString(token);
      const index = at % whole.length;
      fc.pre(whole[index] !== other);
      expect(parseText(whole.slice(0, index) + other + whole.slice(index + 1))).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });

  test.each(["not JSON", "null", '{"a":1}'])("refuses a well-formed wrapper around %s", (content) => {
    const payload = Buffer.from(content).toString("base64url");
    expect(parseText(`\${lxdcdk~token.${payload}/${crc32(payload)}:lxdcdk~token}`)).toBeUndefined();
  });
});
