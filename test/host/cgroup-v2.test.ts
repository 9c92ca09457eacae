import { expect, it } from "vitest";
import { describeHost } from "../support/host.js";
import { provesImpacts } from "../support/impacts.js";

describeHost("the impact table under cgroup v2", provesImpacts);

describeHost("the sandbox on Debian 13", (server) => {
  it.each(["incus", "lxd"])("runs the demo on %s under cgroup v2, and leaves no cgroup", async (flavor) => {
    const onHost = (script: string) => server.sandbox.run(["sh", "-ec", script]);
    expect(await onHost("stat -fc %T /sys/fs/cgroup")).toBe("cgroup2fs\n");
    const output = await onHost(`mountpoint -q /srv/repository || mount /srv/repository
      cp -r /srv/repository/examples/two-networks /tmp/${flavor}; cd /tmp/${flavor}
      mkdir node_modules; ln -s /srv/repository node_modules/lxdcdk; ln -s /srv/repository/node_modules/constructs node_modules
      lxdcdk="node /srv/repository/bin/lxdcdk.js"
      HOME=/root $lxdcdk sandbox --server ${flavor} -- sh -ec "$lxdcdk deploy --yes; $lxdcdk diff --exit-code"`);
    expect(output).toContain("No changes");
    expect(await onHost("ls /sys/fs/cgroup /tmp")).not.toContain("lxdcdk-sandbox-");
  });
});
