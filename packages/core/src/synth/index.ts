export { synthesize } from "./synthesize.js";
export { parseText } from "./tokens.js";
