export { didYouMean } from "./suggest.js";
export { synthesize } from "./synthesize.js";
export { parseText } from "./tokens.js";
