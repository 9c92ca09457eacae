import { expect, it } from "vitest";
import { ServerError } from "../src/client/errors.js";
import { readPem } from "../src/client/remotes/text-file.js";

it.each([
  ["UNIQUE constraint failed: networks_zones_records.name", "even in different zones"],
  ["not authorized", "restricted to some projects"],
  ['User does not have permission for project "default"', "restricted to some projects"],
  ['User does not have permissions for project "default"', "restricted to some projects"],
])("explains the server's words: %s", (reason, advice) => {
  expect(new ServerError(500, reason).message).toContain(advice);
});

it.each([" ", "\\n"])("says that PEM text has lost its line breaks to %j, and does not show it", (separator) => {
  const pem = ["-----BEGIN EC PRIVATE KEY-----", "MHcCAQ==", "-----END EC PRIVATE KEY-----"].join(separator);
  expect(() => readPem(pem)).toThrow(/^(?!.*MHcCAQ).*lost its line breaks/s);
});

it("leaves out the password of a URL that the server quotes", () => {
  const { message, reason } = new ServerError(
    500,
    'Failed to connect to oci server "https://ci:p%40ss@registry.test/a"',
  );
  for (const text of [message, reason]) expect(text).toMatch(/oci server "https:\/\/registry.test\/a"$/);
});
