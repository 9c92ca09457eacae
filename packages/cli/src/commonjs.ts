// Jest cannot load an ES module, so it gets both entry points from one CommonJS file, in which they share their classes.
export * as index from "@lxdcdk/core";
export * as testing from "./testing/index.js";
