#!/usr/bin/env node
import { createRequire } from "node:module";

createRequire(import.meta.url)("../dist/launch.cjs");
