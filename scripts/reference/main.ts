// npm run reference
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { apiReference } from "./api.js";

const repository = join(import.meta.dirname, "../..");
writeFileSync(join(repository, "docs/reference/api.md"), apiReference(repository));
