import type { Construct } from "constructs";
import { GuestResource } from "../constructs/guest/index.js";
import { requireFlags, requireMatch, type SystemProps, script } from "./script.js";

export interface GuestPackageProps extends SystemProps {
  /**
   * The name of the package.
   * @default the construct's id
   */
  readonly name?: string;
  /**
   * The whole version, as the package manager prints it, such as `"1.22.1-9"`.
   * @default any. A package that is installed is not upgraded
   */
  readonly version?: string;
  /**
   * `false` removes the package if it is installed.
   * @default true
   */
  readonly installed?: boolean;
}

// Each script gets the name as $1, and the version or nothing as $2.
const FIND_MANAGER = `for manager in apt-get apk dnf ""; do command -v "$manager" >/dev/null && break; done
[ "$manager" ] || { echo "This guest has none of apt, apk and dnf." >&2; exit 1; }
export DEBIAN_FRONTEND=noninteractive`;

const READ = `${FIND_MANAGER}
case $manager in
  apt-get) found=$(dpkg-query -W -f '\${db:Status-Status} \${Version}\\n' "$1" 2>/dev/null | sed -n 's/^installed //p' | head -n 1) ;;
  apk) found=$(apk info -v -e "$1") || found=; found=\${found#"$1"-} ;;
  dnf) found=$(rpm -q --qf '%{VERSION}-%{RELEASE}\\n' "$1") || found= ;;
esac
[ -z "$found" ] || echo "installed\${2:+ $found}"`;

// A guest that has just started may not have its network yet, so a failure is tried again.
const INSTALL = `${FIND_MANAGER}
install() {
  case $manager in
    apt-get)
      if [ "$wait" != 1 ] || ! apt-get install -s "$1\${2:+=$2}" >/dev/null 2>&1; then apt-get update -qq; fi
      apt-get install -y -qq --allow-downgrades -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \\
        -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$1\${2:+=$2}" ;;
    apk) apk add --update-cache "$1\${2:+=$2}" ;;
    dnf) dnf install -y "$1\${2:+-$2}" ;;
  esac
}
for wait in 1 2 5 ""; do
  install "$@" && exit
  [ "$wait" ] || exit 1
  sleep "$wait"
done`;

// A package that another one needs stays, since removing it would remove that one too.
const REMOVE = `${FIND_MANAGER}
case $manager in
  apt-get)
    if dpkg --dry-run --remove "$1" >/dev/null; then apt-get remove -y -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$1"
    else apt-mark auto "$1"; fi ;;
  apk) apk del "$1" ;;
  dnf) if rpm -e --test "$1"; then dnf remove -y --noautoremove "$1"; fi ;;
esac`;

/**
 * A package in an instance that has apt, apk or dnf. When it leaves the code it is removed, but its data and
 * configuration stay.
 * @example
 * new GuestPackage(web, "nginx");
 */
export class GuestPackage extends GuestResource {
  constructor(scope: Construct, id: string, props: GuestPackageProps = {}) {
    const { name = id, version, installed = true, ...rest } = props;
    const args = [String(name), String(version ?? "")];
    super(scope, id, {
      ...rest,
      name: `package:${name}`,
      value: installed ? ["installed", version ?? []].flat().join(" ") : "",
      read: script(READ, ...args),
      apply: script(installed ? INSTALL : REMOVE, ...args),
      ...(installed ? { remove: script(REMOVE, ...args), removalImpact: "interrupt" } : { impact: "interrupt" }),
    });
    // apt reads a "-" at the end of a name as the wish to remove that package.
    requireMatch(this, { name }, /^\w[\w.+:-]*(?<!-)$/, 'the name of one package, such as "nginx"');
    requireMatch(this, { version }, /^\w[\w.+:~^-]*$/, 'a whole version, such as "1.22.1-9"');
    requireFlags(this, { installed });
  }
}
