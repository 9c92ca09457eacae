// A container with limits, and a folder of the host mounted in it.
import { App, Container, Output, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "shared-folder");

const box = new Container(stack, "box", {
  image: "busybox",
  limits: { cpu: 1, memory: "256MiB" },
  mounts: {
    // The path is one on the server. Choose another with `--context folder=/srv/site`.
    shared: { source: app.node.tryGetContext("folder") ?? "/usr/share/doc", path: "/mnt/shared", readonly: true },
  },
});

new Output(stack, "address", { value: box.ipv4Address });

app.synth();
