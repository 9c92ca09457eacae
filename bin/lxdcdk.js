#!/usr/bin/env node
// This folder is CommonJS, which Node starts sooner than an ES module.
require("../dist/launch.cjs");
