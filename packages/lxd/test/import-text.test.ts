import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { credentialsAmong, credentialsIn } from "../src/import/credentials.js";
import { Code, print, template } from "../src/import/syntax.js";

const evaluate = (source: string): unknown => new Function(`return ${source};`)();
const awkward = fc.constantFrom(..."\\`$}{\"' \n\r\t\0\u001b\u2028\u202e\ufeff\u{e0001}a1", "\ud800", "__proto__");
const text = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "binary", maxLength: 1 })) });

describe("source text", () => {
  it("gives back any names and values, also once an editor has trimmed its lines and saved them with CRLF", () => {
    const props = fc.array(fc.tuple(text, fc.oneof(text, fc.array(text)))).map(Object.fromEntries);
    fc.assert(
      fc.property(props, (value) => {
        const source = print(value);
        expect(source).not.toMatch(/(?![\n ])[\p{C}\p{Z}]/u);
        expect(JSON.stringify(evaluate(source.replace(/[ \t]*\n/g, "\r\n")))).toBe(JSON.stringify(value));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it("keeps the text on both sides of a placeholder", () => {
    fc.assert(
      fc.property(text, text, (before, after) => {
        expect(evaluate(template([before, new Code("6 * 7"), after]).text)).toBe(`${before}42${after}`);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe("credentials", () => {
  const KEY = "-----BEGIN EC PRIVATE KEY-----\nProc-Type: 4\nMHcCAQ==\n-----END EC PRIVATE KEY-----";
  const found = (key: string, value: string) => credentialsIn(key, value).map((span) => value.slice(...span));

  it("finds a credential by its value under a key that gives nothing away, but not a plain word", () => {
    const known = credentialsAmong(
      new Map([
        ["config environment.DB_PASSWORD", "s3cret-value"],
        ["config environment.PG_PASSWORD", "postgres"],
      ]),
    );
    expect(credentialsIn("user.note", "postgres s3cret-value", known)).toEqual([[9, 21]]);
  });

  it.each([
    ["environment.DB_PASSWORD", "1234", ["1234"]],
    ["environment.PASSWORD", "$ecret", ["$ecret"]],
    ["environment.PASSWORD", "yes", []],
    ["environment.STRIPE_KEY", "a b", ["a b"]],
    ["peers.ns.key", "c2VjcmV0", ["c2VjcmV0"]],
    ["ovn.client_key", `${KEY}\n`, [KEY]],
    ["user.pem", `cert\n${KEY}\nmore`, [KEY]],
    ["environment.DB_URL", "postgres://app:p@ss@db/shop", ["p@ss"]],
    ["environment.REDIS", "redis://:pw@cache", ["pw"]],
    ["environment.DSN", "host=db password=pw user=app", ["pw"]],
    ["user.note", "use ghp_0123456789abcdefghij", ["ghp_0123456789abcdefghij"]],
    ["user.json", '{"api_key":"a\\"b","port":1}', ['a\\"b']],
    ["user.user-data", "#cloud-config\r\npassword: two words  # note\r\nssh_pwauth: true\r\n", ["two words"]],
    [
      "user.user-data",
      "users:\n- passwd: $6$salt$0123456789abcdef\n  lock_passwd: false\n",
      ["$6$salt$0123456789abcdef"],
    ],
    ["user.user-data", "chpasswd:\n  list: |\n    root:one\n    app:two\n  expire: false\n", ["one", "two"]],
    ["user.user-data", "#!/bin/sh\necho 'root:pw' | chpasswd\nexport TOKEN='a b'\n", ["pw", "a b"]],
    ["user.user-data", '#!/bin/sh\nTOKEN=$(cat /t)\ncurl "https://a:$PW@h" --token="$TOKEN"\n', []],
    ["environment.DB_PASSWORD_FILE", "/run/secrets/db", []],
    ["core.remote_token_expiry", "1H", []],
    ["user.ssh_key", "ssh-ed25519 AAAA", []],
    ["user.url", "https://example.org:8443/a@b", []],
  ])("in %s = %j are %j", (key, value, expected) => {
    expect(found(key, value)).toEqual(expected);
  });
});
