import { Container, GuestCommand, GuestFile, Image, Network, NetworkAcl, Profile, Project, Volume } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { makeImage } from "./rigs/image-server.js";
import { type Define, Deployer } from "./support/deployer.js";
import { usually } from "./support/servers.js";
import { fieldsOf } from "./support/witness.js";

usually("incus").describeServers("defaults", (server) => {
  const deployer = (name: string) => new Deployer({ env: server.sandbox.env }, name);

  it("are no change when they are spelled out, and a change to one by hand is still drift", async () => {
    const { file } = await makeImage(server);
    const app =
      (isSpelledOut: boolean): Define =>
      (stack) => {
        const spelled = <Props>(props: Props) => (isSpelledOut ? { description: "", ...props } : {});
        new Project(stack, "team", spelled({ features: { images: true, profiles: true } }));
        new Network(stack, "plainbr", { ipv4: "none", ipv6: "none", ...spelled({ type: "bridge" }) });
        new NetworkAcl(stack, "open", spelled({ ingress: [], egress: [] }));
        new Volume(stack, "data", { pool: "default", ...spelled({ contentType: "filesystem" as const }) });
        new Profile(stack, "base", spelled({ config: { "limits.cpu": "" } }));
        new Image(stack, "own", { file, ...(isSpelledOut && { public: false, aliases: [] }) });
        const props = spelled({ profiles: ["default"], ephemeral: false, running: true, stopTimeout: 60 });
        const web = new Container(stack, "web", { image: "busybox", ...props });
        new GuestFile(web, "motd", { path: "/motd", content: "", ...(isSpelledOut && { mode: "0644", uid: 0 }) });
        new GuestCommand(web, "once", { command: ["true"], ...(isSpelledOut && { timeout: 600, uid: 0 }) });
      };
    const site = deployer("spelled");
    await site.deploy(app(false));
    expect((await site.plan(app(true))).changes).toEqual([]);
    await server.cli("project", "set", "team", "features.images=false");
    expect(fieldsOf((await site.deploy(app(true))).plan)).toEqual(["features.images: false -> true (drift)"]);
  });

  it("come back for the features that leave the code, as on a new server", async () => {
    const app =
      (features: object, isFilled: boolean): Define =>
      (stack) => {
        const project = new Project(stack, "lab", { features });
        if (isFilled) new Profile(stack, "inside", { project });
      };
    const site = deployer("features");
    // LXD 5.0 has no feature for zones, and Incus 7 allows the one for networks only with OVN.
    const [feature, key] = server.flavor === "lxd" ? ["networks", "networks"] : ["networkZones", "networks.zones"];
    await site.deploy(app({ profiles: false, [feature]: true }, false));
    await site.deploy(app({}, true));
    const { config } = await server.api("GET", "/1.0/projects/lab");
    expect([config["features.profiles"], config[`features.${key}`]]).toEqual(["true", undefined]);
    expect(await server.api("GET", "/1.0/profiles?project=lab")).toContain("/1.0/profiles/inside?project=lab");
  });
});
