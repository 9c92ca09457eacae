export * from "./evaluate.js";
export * from "./graph.js";
export * from "./handoff.js";
export * from "./problem.js";
export * from "./references.js";
export * from "./schema.js";
export * from "./value.js";
