// The pool hands its snapshot settings down to the volume. They are never a change: see `lxdcdk diff --show-masked`.
import { App, Container, Stack, StoragePool, Volume } from "lxdcdk";

const app = new App();
const stack = new Stack(app, "inherited-volume");

const pool = new StoragePool(stack, "tank", {
  driver: "dir",
  config: { "volume.snapshots.schedule": "@daily", "volume.snapshots.expiry": "1w" },
});
const data = new Volume(stack, "data", { pool, size: "1GiB" });

new Container(stack, "store", { image: "busybox", mounts: { data: { volume: data, path: "/srv/data" } } });

app.synth();
