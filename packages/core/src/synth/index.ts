export { parseText } from "../tokens/encoding.js";
export { didYouMean } from "../validation/suggest.js";
export { synthesize } from "./synthesize.js";
