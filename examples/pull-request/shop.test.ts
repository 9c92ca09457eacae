import { test } from "node:test";
import { App } from "lxdcdk";
import { synth } from "lxdcdk/testing";
import { defineShop } from "./shop.js";

test("production has two web servers", () => {
  const app = new App();
  defineShop(app);
  synth(app).assertCount({ kind: "instance", name: /^prod-/ }, 2);
});
