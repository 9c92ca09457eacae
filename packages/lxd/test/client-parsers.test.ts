import { LxdcdkError } from "@lxdcdk/core/manifest";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { enrolmentRequest, parseTrustToken } from "../src/client/remotes/enrol.js";
import { aliasOrFingerprint, parseImageName } from "../src/client/remotes/image-source.js";
import { originOf } from "../src/client/remotes/remote.js";

fc.configureGlobal({ seed: 8443, numRuns: 500 });

const anyText = fc.string({ unit: "binary" });
const hex = (minLength: number, maxLength: number) =>
  fc.string({ unit: fc.constantFrom(..."0123456789abcdef"), minLength, maxLength, size: "max" });

describe("an image's name", () => {
  const remote = fc.stringMatching(/^[a-z][\w.-]{0,15}$/);
  const name = fc.string({ unit: "grapheme", minLength: 1 }).filter((text) => !text.startsWith("//"));

  it.each([
    ["busybox", { name: "busybox" }],
    ["images:debian/12/cloud", { remote: "images", name: "debian/12/cloud" }],
    ["ubuntu:", { remote: "ubuntu", name: "default" }],
    ["docker:nginx:1.27@sha256:ab", { remote: "docker", name: "nginx:1.27@sha256:ab" }],
  ])("reads %s", (text, parts) => expect(parseImageName(text)).toEqual(parts));

  it("gives back any remote and name that were joined", () => {
    fc.assert(
      fc.property(remote, name, (remote, name) => {
        expect(parseImageName(`${remote}:${name}`)).toEqual({ remote, name });
      }),
    );
  });

  it("loses nothing of any text, or refuses it", () => {
    const text = fc.oneof(anyText, fc.string({ unit: fc.constantFrom(...": /@a\n") }));
    fc.assert(
      fc.property(text, (text) => {
        if (/^\s*$|^:|^\w+:\/\//.test(text)) return void expect(() => parseImageName(text)).toThrow(LxdcdkError);
        const { remote, name } = parseImageName(text);
        expect([text, `${text}default`]).toContain(remote === undefined ? name : `${remote}:${name}`);
        expect(remote ?? name).toMatch(/^[^:]+$/);
      }),
    );
  });

  it("refuses a URL without showing its password", () => {
    fc.assert(
      fc.property(anyText, (password) => {
        const parse = () => parseImageName(`https://user:${password}@example.org/debian`);
        expect(parse).toThrow('"https://example.org/debian" is not the name of an image.');
      }),
    );
  });

  it("is a fingerprint only if it is 12 to 64 hexadecimal digits", () => {
    fc.assert(fc.property(hex(12, 64), (text) => void expect(aliasOrFingerprint(text)).toEqual({ fingerprint: text })));
    const withOthers = fc.tuple(hex(12, 60), fc.constantFrom(..."g/. \n")).map((parts) => parts.join(""));
    fc.assert(
      fc.property(fc.oneof(hex(1, 11), hex(65, 80), withOthers), (text) => {
        expect(aliasOrFingerprint(text)).toEqual({ alias: text });
      }),
    );
  });
});

describe("a trust token", () => {
  const payload = fc.record({
    client_name: fc.string({ unit: "grapheme" }),
    fingerprint: hex(64, 64),
    addresses: fc.option(fc.array(fc.oneof(fc.ipV4(), fc.domain()).map((host) => `${host}:8443`))),
    secret: hex(64, 64),
    expires_at: fc.constant("0001-01-01T00:00:00Z"),
    type: fc.constantFrom(undefined, "", "Client certificate"),
  });
  const encode = (value: unknown) => Buffer.from(JSON.stringify(value)).toString("base64");
  const expectRefusal = (text: string) =>
    void expect(() => parseTrustToken("prod", text)).toThrow(
      /^The trust token for remote "prod" is damaged, or is not a trust token\. Copy all .* last line\.$/,
    );

  it("is read the same however a terminal or a mail wrapped it", () => {
    const gap = fc.constantFrom("", "\n", "\r\n", " ", "\t", "\uFEFF");
    fc.assert(
      fc.property(payload, fc.integer({ min: 1, max: 120 }), gap, (fields, width, gap) => {
        const text = encode(fields);
        const pasted = gap + text.replace(new RegExp(`.{1,${width}}`, "g"), `$&${gap}`);
        expect(parseTrustToken("prod", pasted)).toEqual({
          text,
          fingerprint: fields.fingerprint,
          addresses: fields.addresses ?? [],
          forIdentity: fields.type === "Client certificate",
        });
      }),
    );
  });

  it("is refused, and never quoted, when it was cut short", () => {
    fc.assert(
      fc.property(payload, fc.nat(), (fields, cut) => {
        const text = encode(fields).replace(/=+$/, "");
        expectRefusal(text.slice(0, cut % text.length));
      }),
    );
  });

  it("is refused when a field that is needed is missing or of another type", () => {
    const field = fc.constantFrom("client_name", "fingerprint", "secret");
    fc.assert(
      fc.property(payload, field, fc.constantFrom<unknown>(undefined, null, 1, [], {}), (fields, field, value) => {
        expectRefusal(encode({ ...fields, [field]: value }));
      }),
    );
  });

  it("is not any other text or JSON", () => {
    fc.assert(fc.property(fc.oneof(anyText, fc.base64String(), fc.jsonValue().map(encode)), expectRefusal));
  });

  it.each([
    ["LXD 5.0 and Incus", [], false, "/1.0/certificates", { type: "client", trust_token: "T", password: "T" }],
    ["LXD 6", ["explicit_trust_token"], false, "/1.0/certificates", { type: "client", trust_token: "T" }],
    ["an identity of LXD 6", ["explicit_trust_token"], true, "/1.0/auth/identities/tls", { trust_token: "T" }],
  ])("is redeemed as %s wants it", (_, api_extensions, forIdentity, path, body) => {
    const token = { text: "T", fingerprint: "", addresses: [], forIdentity };
    const request = enrolmentRequest({ auth: "untrusted", api_extensions }, { token });
    expect([request.path, JSON.parse(String(request.body))]).toEqual([path, body]);
  });
});

describe("a remote's address", () => {
  it.each([
    ["example.org", "https://example.org:8443"],
    [" HTTPS://Example.org:443/ ", "https://example.org:443"],
    ["2001:db8::1", "https://[2001:db8::1]:8443"],
    ["[2001:db8::1]:9443", "https://[2001:db8::1]:9443"],
  ])("reads %j", (text, origin) => expect(originOf("prod", text)).toBe(origin));

  it.each(["http://example.org", "user:hunter2@example.org", "example.org/1.0", "example.org:70000"])(
    "refuses %j without quoting it",
    (text) => expect(() => originOf("prod", text)).toThrow(/^The address of remote "prod" is not one that/),
  );
});
