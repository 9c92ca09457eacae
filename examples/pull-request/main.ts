import { App } from "lxdcdk";
import { defineShop } from "./shop.js";

const app = new App({ name: "shop" });
defineShop(app);
app.synth();
