import { generateKeyPairSync } from "node:crypto";
import { describe, expect, it } from "vitest";
import {
  AuthGroup,
  AuthIdentity,
  type AuthIdentityProps,
  ClusterGroup,
  Container,
  Project,
  ServerConfig,
  Stack,
  TrustedCertificate,
} from "../../src/index.js";
import { manifestOf, reportOf, resourceOf } from "../synth/support.js";

const PEM = `-----BEGIN CERTIFICATE-----
MIIBcjCCARegAwIBAgIUciaAk+vSrAosnoiokIluT/fs6KIwCgYIKoZIzj0EAwIw
DTELMAkGA1UEAwwCY2kwIBcNMjYxMjI1MjAzOTIxWhgPMjEyNjEyMDEyMDM5MjFa
MA0xCzAJBgNVBAMMAmNpMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE1pTTPlCS
dpz/plpwqQjQVhRuvXYXK36m+Q9lsAt6qMzu2lihg2VCs5UfO0D3lAkgDcu7aUxm
pqeOejqkp/wuW6NTMFEwHQYDVR0OBBYEFB17y7/bqTm7YSRGlqAQr4exAwfZMB8G
A1UdIwQYMBaAFB17y7/bqTm7YSRGlqAQr4exAwfZMA8GA1UdEwEB/wQFMAMBAf8w
CgYIKoZIzj0EAwIDSQAwRgIhAJlTzRLw+RMWSeKLJ17c+lvDv52Raqvnt750IK+R
i1D8AiEAvKOy5BWv8QE0UOsmC0PiuIzbHaaHfF6LkxzahBAsqsg=
-----END CERTIFICATE-----
`;
const FINGERPRINT = "00b9eb8643e57c8f2cc0cf60042f43fefc95015f315f6ff6e3edb518b8a09f6b";

describe("TrustedCertificate", () => {
  const lower = (certificate: string) => resourceOf((stack) => new TrustedCertificate(stack, "it", { certificate }));
  const { privateKey } = generateKeyPairSync("ed25519");

  it("goes by its fingerprint", () => {
    expect(lower(PEM)).toMatchObject({ name: FINGERPRINT, spec: { name: "it", certificate: PEM, restricted: false } });
  });

  it.each([
    ["CRLF and a byte-order mark", `\ufeff${PEM.replaceAll("\n", "\r\n")}`],
    ["indentation and blank lines", `\n\n${PEM.replace(/^/gm, "    ")}\n`],
    ["a private key before it", `${privateKey.export({ type: "pkcs8", format: "pem" })}${PEM}`],
  ])("is the same with %s", (_variant, text) => {
    expect(lower(text)).toEqual(lower(PEM));
  });

  it("is restricted by an empty list of projects too", () => {
    const { spec } = resourceOf((stack) => new TrustedCertificate(stack, "it", { certificate: PEM, projects: [] }));
    expect(spec).toMatchObject({ restricted: true, projects: [] });
  });

  it("refuses a path, and the same certificate twice", () => {
    expect(reportOf((stack) => new TrustedCertificate(stack, "it", { certificate: "ci.crt" }))).toEqual([
      expect.stringContaining("not a PEM certificate"),
    ]);
    expect(
      reportOf((stack) => ["a", "b"].map((id) => new TrustedCertificate(stack, id, { certificate: PEM }))),
    ).toEqual([expect.stringContaining("also declared by s/a")]);
  });
});

describe("access management", () => {
  it("spells out the entity of each permission, once and in one order", () => {
    const { spec } = resourceOf((stack) => {
      const project = new Project(stack, "lab");
      const exec = { entitlement: "can_exec", on: new Container(stack, "db", { project }) };
      new AuthGroup(stack, "it", {
        permissions: [{ entitlement: "viewer" }, exec, { entitlement: "can_view", on: project }, exec],
      });
    });
    expect(spec.permissions).toEqual([
      { entity_type: "instance", url: "/1.0/instances/db?project=lab", entitlement: "can_exec" },
      { entity_type: "project", url: "/1.0/projects/lab", entitlement: "can_view" },
      { entity_type: "server", url: "/1.0", entitlement: "viewer" },
    ]);
  });

  it.each<AuthIdentityProps>([{}, { method: "oidc", certificate: PEM }])(
    "gives a certificate to TLS identities and to no others",
    (props) => {
      expect(reportOf((stack) => new AuthIdentity(stack, "it", props))).toEqual([
        expect.stringContaining("needs a certificate"),
      ]);
    },
  );
});

it("sorts a cluster group's members", () => {
  const { spec } = resourceOf((stack) => new ClusterGroup(stack, "it", { members: ["m2", "m1", "m2"] }));
  expect(spec.members).toEqual(["m1", "m2"]);
});

it("lets two stacks have a ServerConfig with one id", () => {
  const { stacks } = manifestOf((stack, app) => {
    new ServerConfig(stack, "host", { config: { "user.a": 1 } });
    new ServerConfig(new Stack(app, "t"), "host", { config: { "user.b": 1 } });
  });
  expect(stacks.flatMap(({ resources }) => resources.map(({ name }) => name))).toEqual(["s-host", "t-host"]);
});
