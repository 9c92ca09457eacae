import { AuthGroup, AuthIdentity, IdentityProviderGroup } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { makeCertificate } from "./rigs/https.js";
import { type Define, expectSuccess } from "./support/deployer.js";
import { pretending, refusal, reply } from "./support/pretending.js";
import type { Fault } from "./support/proxy.js";
import { cleaningUp } from "./support/servers.js";

const AUTH = "/1.0/auth";
const EXTENSIONS = ["access_management", "access_management_tls", "auth_bearer"];

// The shapes of requests and replies are those of the API types of LXD 6.9.
cleaningUp.describeServers("requests for access management", (server) => {
  const { rig, pretend, calls } = pretending(server);
  /** Lists and shows these, by their paths. */
  const showing = (entities: Record<string, object>) => (call: string) => {
    const [method, path = ""] = call.split(" ");
    if (method !== "GET") return undefined;
    if (entities[path]) return reply(entities[path]);
    if (!/\/(groups|identities|identity-provider-groups)$/.test(path)) return refusal(404, "not found");
    return reply(Object.entries(entities).flatMap(([key, entity]) => (key.startsWith(`${path}/`) ? [entity] : [])));
  };

  it("names the extension that a server lacks", async () => {
    await expect(rig.deployer.plan((stack) => new AuthGroup(stack, "ops"))).rejects.toThrow("access_management");
    pretend(["access_management"]);
    await expect(rig.deployer.plan((stack) => new AuthIdentity(stack, "bot", { method: "bearer" }))).rejects.toThrow(
      "auth_bearer",
    );
  });

  it("creates groups before their members, compares them as sets, and deletes them last", async () => {
    const { cert, fingerprint } = await makeCertificate(server);
    const define: Define = (stack) => {
      new AuthIdentity(stack, "ci", { certificate: cert, groups: ["ops"] });
      new AuthIdentity(stack, "bot", { method: "bearer", groups: ["ops"] });
      new IdentityProviderGroup(stack, "staff", { groups: ["ops"] });
      const profile = { type: "profile", url: "/1.0/profiles/default" };
      new AuthGroup(stack, "ops", {
        permissions: [{ entitlement: "viewer" }, { entitlement: "can_edit", on: profile }],
      });
    };
    const viewer = { entity_type: "server", url: "/1.0", entitlement: "viewer" };
    const editor = { entity_type: "profile", url: "/1.0/profiles/default", entitlement: "can_edit" };
    const groups = ["ops"];
    const made: Record<string, object> = {
      [`${AUTH}/groups/ops`]: {
        name: "ops",
        permissions: [viewer, { ...editor, url: `${editor.url}?project=default` }],
      },
      [`${AUTH}/identity-provider-groups/staff`]: { name: "staff", groups },
      [`${AUTH}/identities/bearer/bot`]: {
        authentication_method: "bearer",
        type: "Client token bearer",
        name: "bot",
        groups,
      },
      [`${AUTH}/identities/tls/ci`]: {
        ...{ authentication_method: "tls", type: "Client certificate", id: fingerprint },
        ...{ name: "ci", groups, tls_certificate: cert },
      },
    };
    const shown: Record<string, object> = {};
    pretend(EXTENSIONS, (call, body) => {
      const path = `${call.replace("POST ", "")}/${body?.name}`;
      if (made[path]) shown[path] = made[path];
      return showing(shown)(call);
    });
    await rig.deployer.deploy(define);
    expect(calls()[0]).toMatchObject([`POST ${AUTH}/groups`, { name: "ops", permissions: [editor, viewer] }]);
    expect(Object.fromEntries(calls().slice(1))).toEqual({
      [`POST ${AUTH}/identities/tls`]: { name: "ci", groups, certificate: cert },
      [`POST ${AUTH}/identities/bearer`]: { name: "bot", groups, type: "Client token bearer" },
      [`POST ${AUTH}/identity-provider-groups`]: expect.objectContaining({ name: "staff", groups }),
    });

    const drifted = { ...made[`${AUTH}/identities/tls/ci`], groups: ["admins", "ops"] };
    pretend(EXTENSIONS, showing({ ...made, [`${AUTH}/identities/tls/ci`]: drifted }));
    expectSuccess(await rig.deployer.attempt(define));
    expect(calls()).toMatchObject([[`PUT ${AUTH}/identities/tls/ci`, { groups, tls_certificate: cert }]]);

    pretend(EXTENSIONS, showing(made));
    expectSuccess(await rig.deployer.attempt(() => {}));
    const deleted = calls().map(([call]) => call.replace("DELETE ", ""));
    expect([deleted.toSorted(), deleted.at(-1)]).toEqual([Object.keys(made).sort(), `${AUTH}/groups/ops`]);
  });

  it('makes the group "admins" where an upgraded server lacks it, and knows that LXD 6.7 never changes it', async () => {
    const app =
      (entitlement: string): Define =>
      (stack) =>
        new AuthGroup(stack, "admins", { permissions: [{ entitlement }] });
    const shown: Record<string, object> = {};
    const answer = (call: string, body: any): Fault | undefined => {
      if (call === `POST ${AUTH}/groups`) shown[`${AUTH}/groups/admins`] = body;
      return showing(shown)(call);
    };
    pretend(EXTENSIONS, answer, "6.10");
    await rig.deployer.deploy(app("admin"));
    expect(calls()).toMatchObject([[`POST ${AUTH}/groups`, { permissions: [{ entitlement: "admin" }] }]]);
    await expect(rig.deployer.plan(app("viewer"))).rejects.toThrow('lets no one change the group "admins"');
    pretend(EXTENSIONS, answer, "5.21.4");
    expect((await rig.deployer.plan(app("viewer"))).changes).toMatchObject([{ action: "update" }]);
    expectSuccess(await rig.deployer.attempt(() => {}));
  });

  it("gives groups to an OIDC identity only once it has logged in, and never deletes it", async () => {
    const path = `${AUTH}/identities/oidc/kim%40example.com`;
    const define: Define = (stack) =>
      new AuthIdentity(stack, "kim", { name: "kim@example.com", method: "oidc", groups: ["admins"] });
    const admins = { [`${AUTH}/groups/admins`]: { name: "admins" } };
    const kim = { authentication_method: "oidc", type: "OIDC client", id: "kim@example.com", name: "Kim" };
    pretend(EXTENSIONS, showing(admins));
    await expect(rig.deployer.plan(define)).rejects.toThrow("knows no OIDC identity");

    pretend(EXTENSIONS, showing({ ...admins, [path]: { ...kim, groups: [] } }));
    expectSuccess(await rig.deployer.attempt(define));
    expect(calls()).toMatchObject([[`PUT ${path}`, { groups: ["admins"] }]]);

    pretend(EXTENSIONS, showing({ ...admins, [path]: { ...kim, groups: ["admins"] } }));
    expectSuccess(await rig.deployer.attempt(() => {}));
    expect(calls().map(([call, body]) => [call, body.groups ?? []])).toEqual([[`PUT ${path}`, []]]);
  });
});
