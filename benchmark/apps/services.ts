// COUNT running containers, each with the files in conf/, a command that those trigger, and a health check.
import { readdirSync } from "node:fs";
import { App, Container, GuestCommand, GuestFile, HealthCheck, Stack } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "bench");
for (let index = 0; index < Number(process.env.COUNT); index++) {
  const container = new Container(stack, `c${index}`, { image: "busybox" });
  const triggers = readdirSync("conf").map(
    (name) => new GuestFile(container, name, { path: `/etc/${name}`, source: `conf/${name}` }),
  );
  new GuestCommand(container, "reload", { command: ["touch", "/tmp/loaded"], triggers });
  new HealthCheck(container, "loaded", { command: ["test", "-e", "/tmp/loaded"] });
}
app.synth();
