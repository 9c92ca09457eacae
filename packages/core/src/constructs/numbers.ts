import { modeText } from "./guest/attributes.js";

interface Reporter {
  error(field: string, message: string, mend: string): void;
  warn(field: string, message: string, mend: string): void;
}

const OCTAL_KEY = /^(mode|(volume\.)?initial\.mode)$/;
const HEXADECIMAL_KEY = /^(vendorid|productid)$/;

/** What to store for a key. The server reads some keys as octal or hexadecimal, where a number's decimal digits mislead. */
export function spellNumber(builder: Reporter, key: string, given: unknown, field: string): unknown {
  if (typeof given !== "number") return given;
  if (OCTAL_KEY.test(key)) return spellMode(builder, given, field);
  if (HEXADECIMAL_KEY.test(key)) {
    const message = `The server reads this id as four hexadecimal digits, and would get "${given}".`;
    const mend = `Write it as a string. If you wrote 0x${given.toString(16)}, that is "${given.toString(16).padStart(4, "0")}".`;
    builder[/^\d{4}$/.test(String(given)) ? "warn" : "error"](field, message, mend);
  }
  return given;
}

/** Both `0o660` and `660` are in use, so this picks the reading that gives a usual mode, and warns if that is unclear. */
function spellMode(builder: Reporter, mode: number, field: string): string {
  const digits = String(mode);
  const isOctal = /^[0-7]{1,4}$/.test(digits);
  const fitsAsDigits = isOctal && isUsual(Number.parseInt(digits, 8));
  const fitsAsBits = isUsual(mode);
  if (mode === 0o777 || (fitsAsBits && !fitsAsDigits)) return modeText(mode);
  if (!isOctal) {
    if (/^\d+$/.test(digits) && mode < 0o777) return modeText(mode);
    builder.error(field, `The number ${mode} is not a mode.`, 'Write the mode as a string, such as "0660".');
  } else if (mode > 7 && fitsAsBits === fitsAsDigits) {
    const [taken, other] = [digits.padStart(4, "0"), modeText(mode)];
    const message = `The number ${mode} is taken as the mode ${taken}, but may mean ${other}.`;
    builder.warn(field, message, `Write the mode as a string: "${taken}" or "${other}".`);
  }
  return digits;
}

/** Whether the owner may read and do all that the group may, and the group all that others may. */
function isUsual(bits: number): boolean {
  if (!Number.isInteger(bits) || bits < 0 || bits > 0o7777) return false;
  const [owner, group, others] = [(bits >> 6) & 7, (bits >> 3) & 7, bits & 7];
  return owner >= 4 && (owner | group) === owner && (group | others) === group;
}
