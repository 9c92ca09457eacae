import { readFileSync } from "node:fs";
import { parseManifest } from "@lxdcdk/core/manifest";
import { Argument, type Command, Option } from "commander";
import { stdout } from "../terminal.js";

// The scripts ask this command for the words, so they stay right after an upgrade. With none, the shell offers files.
const SCRIPTS = {
  bash: `_lxdcdk() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$(printf %q "$word")"); done \\
    < <("$1" completion bash --words -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _lxdcdk lxdcdk
`,
  zsh: `#compdef lxdcdk
_lxdcdk() {
  local -a found
  found=(\${(f)"$("\${words[1]}" completion zsh --words -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -- "\${found[@]}"; else _files; fi
}
compdef _lxdcdk lxdcdk
`,
};

export function define(command: Command): void {
  command
    .description("print the script that completes commands, flags, stacks and construct paths")
    .usage("<bash|zsh>")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .argument("[words...]")
    .addOption(new Option("--words", "print what can complete the last of the words").hideHelp())
    .action((shell: keyof typeof SCRIPTS, typed: string[], { words }: { words?: boolean }) => {
      if (!words) return stdout.write(SCRIPTS[shell]);
      const found = candidates(command.parent ?? command, typed.slice(0, -1), typed.at(-1) ?? "");
      stdout.print([...new Set(found)].filter((each) => each.startsWith(typed.at(-1) ?? "")).map((each) => [each]));
    });
}

function candidates(program: Command, before: readonly string[], word: string): readonly string[] {
  if (before.includes("--")) return [];
  const namesOf = (command: Command): string[] => [command.name(), ...command.aliases()];
  const [command] = before.flatMap((each) => program.commands.filter((it) => namesOf(it).includes(each)));
  const options = [...(command?.options ?? []), ...program.options].filter(({ hidden }) => !hidden);
  const open = options.find(({ required, long, short }) => required && [long, short].includes(before.at(-1) ?? ""));
  if (open) return open.argChoices ?? valuesFor(/<(.*)>/.exec(open.flags)?.[1]);
  if (word.startsWith("-")) return [...options.flatMap(({ long }) => long ?? []), "--help"];
  if (!command) return program.commands.flatMap(namesOf);
  const [argument] = command.registeredArguments;
  return argument?.argChoices ?? valuesFor(argument?.name());
}

/** Stacks and paths come from the last synthesis, since completing a word must not run the app. */
function valuesFor(placeholder = ""): string[] {
  if (!/^(stack|path)s?$|-or-path$/.test(placeholder)) return [];
  try {
    const { stacks } = parseManifest(readFileSync("lxdcdk.out/manifest.json"));
    return stacks.flatMap(({ name, resources }) =>
      placeholder.startsWith("stack") ? name : resources.map(({ path }) => path),
    );
  } catch {
    return [];
  }
}
