import { App, Stack, Volume } from "lxdcdk";

const app = new App();
new Volume(new Stack(app, "bench"), "store", { pool: "default" });
app.synth();
