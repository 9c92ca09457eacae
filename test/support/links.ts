import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const withoutCode = (text: string) => text.replace(/^ *(`{3,})[\s\S]*?^ *\1/gm, "");

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(file: string): string[] {
  return [...withoutCode(readFileSync(file, "utf8")).matchAll(/^#+ (.*)$/gm)].map(([, title = ""]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

/** The relative links in these pages that lead to no file, or to no heading. */
export function brokenLinks(root: string, pages: string[]): string[] {
  return pages.flatMap((page) =>
    [...withoutCode(readFileSync(join(root, page), "utf8")).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].flatMap(
      ([, link = ""]) => {
        const [path, anchor] = link.split("#");
        const file = path ? join(root, dirname(page), path) : join(root, page);
        return existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
}
