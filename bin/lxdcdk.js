#!/usr/bin/env node
import module from "node:module";

// Node 22 and later can keep compiled code between runs, but only for what is imported after this call.
module.enableCompileCache?.();
await import("../dist/cli.js");
