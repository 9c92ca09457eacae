import { Container, GuestDirectory, GuestFile, GuestGroup, GuestPackage, GuestService, GuestUser } from "@lxdcdk/core";
import { expect, it } from "vitest";
import { importDebianWithPackages } from "./rigs/debian-guest.js";
import { type Define, Deployer, summaryOf } from "./support/deployer.js";
import { changedFields } from "./support/guest.js";
import { usually } from "./support/servers.js";

const UNIT = `[Service]
User=shop
ExecStart=/bin/sh -c 'cat /srv/shop/conf >>/srv/shop/starts; exec sleep infinity'
[Install]
WantedBy=multi-user.target
`;

usually("incus").describeServers("packages, services and users on Debian", (server) => {
  const sh = (script: string) => server.sh("web", script);
  const app =
    ({ conf = "one", groups = ["deploy", "adm"], owner = "shop", isFull = true } = {}): Define =>
    (stack) => {
      const web = new Container(stack, "web", { image: "debian", profiles: ["default", "apt"] });
      if (!isFull) return;
      new GuestPackage(web, "tree");
      new GuestPackage(web, "socat");
      new GuestGroup(web, "deploy", { gid: 2000 });
      new GuestUser(web, "shop", { system: true, groups, shell: "/usr/sbin/nologin" });
      new GuestDirectory(web, "home", { path: "/srv/shop", owner: "shop", group: "deploy" });
      const triggers = [
        new GuestFile(web, "conf", { path: "/srv/shop/conf", content: `${conf}\n`, owner, mode: "0600" }),
        new GuestFile(web, "unit", { path: "/etc/systemd/system/shop.service", content: UNIT }),
      ];
      new GuestService(web, "service", { name: "shop", triggers });
    };

  it("are installed, put right, restarted once for a change, and removed", async () => {
    await importDebianWithPackages(server);
    const site = new Deployer({ env: server.sandbox.env }, "s");
    await site.deploy(app());
    const look = "command -v tree; id -Gn shop; stat -c %U:%G /srv/shop /srv/shop/conf; systemctl is-enabled shop";
    const deployed = "/usr/bin/tree\nshop adm deploy\nshop:deploy\nshop:root\nenabled";
    expect(await sh(look)).toBe(deployed);

    await sh("systemctl -q disable --now shop; dpkg -r tree; usermod -aG sudo shop; chown nobody /srv/shop");
    const { plan } = await site.deploy(app());
    const drift = ["tree", "shop", "home", "service/unit"].map((id) =>
      Object.values(changedFields(plan, `s/web/${id}`)),
    );
    expect(drift.flat().map(({ before, after, cause }) => [before, after, cause])).toEqual([
      [null, "installed", "drift"],
      [
        "shop groups=adm,deploy,sudo shell=/usr/sbin/nologin",
        "shop groups=adm,deploy shell=/usr/sbin/nologin",
        "drift",
      ],
      ["nobody", "shop", "drift"],
      [null, "enabled running", "drift"],
    ]);
    expect(await sh(look)).toBe(deployed);

    const changed = await site.deploy(app({ conf: "two", groups: [] }));
    expect(summaryOf(changed.plan)).toContain("update s/web/service/restart interrupt");
    await expect.poll(() => sh("cat /srv/shop/starts; id -Gn shop")).toBe("one\none\ntwo\nshop");
    await expect(site.plan(app({ conf: "two", groups: [], owner: "shpo" }))).rejects.toThrow(/no user "shpo".*"shop"/s);

    await site.deploy(app({ isFull: false }));
    const left =
      "command -v tree; command -v socat; getent passwd shop; getent group deploy; pgrep -x sleep; ls /srv/shop";
    expect(await sh(left)).toBe("/usr/bin/socat\nstarts");
  });
});
