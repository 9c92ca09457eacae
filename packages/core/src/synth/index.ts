export { synthesize } from "./synthesize.js";
