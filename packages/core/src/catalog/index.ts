export * from "./facts.js";
export * from "./kinds.js";
