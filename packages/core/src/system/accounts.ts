import type { Construct } from "constructs";
import { GuestResource } from "../constructs/guest/index.js";
import { requireFlags, requireMatch, type SystemProps, script } from "./script.js";

export interface GuestGroupProps extends SystemProps {
  /**
   * The name of the group.
   * @default the construct's id
   */
  readonly name?: string;
  /**
   * Its id.
   * @default chosen by the guest
   */
  readonly gid?: number;
  /**
   * Choose its id from those of system accounts. It is used only at creation.
   * @default false
   */
  readonly system?: boolean;
}

export interface GuestUserProps extends SystemProps {
  /**
   * The name of the user.
   * @default the construct's id
   */
  readonly name?: string;
  /**
   * Its id. Give one if the user owns files on a volume, since a rebuilt guest may choose another.
   * @default chosen by the guest
   */
  readonly uid?: number;
  /**
   * The name of its primary group, which must exist.
   * @default a group of its own name
   */
  readonly group?: string;
  /**
   * The names of all its other groups.
   * @default they are left alone
   */
  readonly groups?: readonly string[];
  /**
   * Its home folder. A change moves no files.
   * @default chosen by the guest
   */
  readonly home?: string;
  /**
   * Its login shell.
   * @default chosen by the guest
   */
  readonly shell?: string;
  /**
   * Make a system account, which gets no home folder unless `home` is given. It is used only at creation.
   * @default false
   */
  readonly system?: boolean;
}

const NAME = [/^[a-z_][\w.-]{0,31}$/i, 'a name such as "shop"'] as const;
const ID = [/^\d{1,9}$/, "a numeric id, such as 1000"] as const;

const NEEDS_SHADOW = `command -v useradd >/dev/null || { echo "This guest has no useradd. Install shadow." >&2; exit 1; }`;

// A read gets the name as $1, followed by the settings to print.
const READ_GROUP = `entry=$(getent group "$1") || exit 0
echo "$1\${2:+ gid=$(echo "$entry" | cut -d: -f3)}"`;

const READ_USER = `entry=$(getent passwd "$1") || exit 0
name=$1 state=$1
shift
for setting; do
  case $setting in
    uid) value=$(id -u "$name") ;;
    group) value=$(id -gn "$name") ;;
    groups) value=$(getent group | awk -F: -v user=",$name," 'index("," $4 ",", user) { print $1 }' | LC_ALL=C sort | paste -sd, -) ;;
    home) value=$(echo "$entry" | cut -d: -f6) ;;
    shell) value=$(echo "$entry" | cut -d: -f7) ;;
  esac
  state="$state $setting=$value"
done
printf '%s\\n' "$state"`;

// A write gets the name as $1, the options that count only at creation as $2, and then the others.
const SET_GROUP = `${NEEDS_SHADOW}
name=$1 first=$2
shift 2
if getent group "$name" >/dev/null; then [ $# = 0 ] || groupmod "$@" "$name"; else groupadd $first "$@" "$name"; fi`;

const SET_USER = `${NEEDS_SHADOW}
name=$1 first=$2
shift 2
if getent passwd "$name" >/dev/null; then [ $# = 0 ] || usermod "$@" "$name"; exit; fi
if getent group "$name" >/dev/null; then set -- --gid "$name" "$@"; fi
useradd $first "$@" "$name"`;

const OPTIONS = { uid: "-u", group: "-g", groups: "-G", home: "-d", shell: "-s" };

/**
 * A group of users in an instance.
 * @example
 * new GuestGroup(web, "deploy", { gid: 2000 });
 */
export class GuestGroup extends GuestResource {
  constructor(scope: Construct, id: string, props: GuestGroupProps = {}) {
    const { name = id, gid, system, ...rest } = props;
    const hasId = gid !== undefined;
    super(scope, id, {
      ...rest,
      name: `group:${name}`,
      value: hasId ? `${name} gid=${gid}` : `${name}`,
      read: script(READ_GROUP, `${name}`, hasId ? "gid" : ""),
      apply: script(SET_GROUP, `${name}`, system ? "--system" : "", ...(hasId ? ["--gid", `${gid}`] : [])),
      remove: ["groupdel", `${name}`],
      removalImpact: "live",
    });
    requireMatch(this, { name }, ...NAME);
    requireMatch(this, { gid }, ...ID);
    requireFlags(this, { system });
  }
}

/**
 * A user in an instance. When it leaves the code it is removed, but its files stay.
 * @example
 * new GuestUser(web, "shop", { system: true, groups: ["www-data"], shell: "/usr/sbin/nologin" });
 */
export class GuestUser extends GuestResource {
  constructor(scope: Construct, id: string, props: GuestUserProps = {}) {
    const { name = id, uid, group, groups, home, shell, system, ...rest } = props;
    const all = { uid, group, groups: groups && [...new Set([groups].flat())].sort().join(), home, shell };
    const settings = Object.entries(all).filter(([, value]) => value !== undefined);
    const first = [system && "--system", (!system || home) && "--create-home"].filter(Boolean).join(" ");
    const options = settings.flatMap(([setting, value]) => [OPTIONS[setting as keyof typeof all], `${value}`]);
    super(scope, id, {
      ...rest,
      name: `user:${name}`,
      value: [name, ...settings.map((setting) => setting.join("="))].join(" "),
      read: script(READ_USER, `${name}`, ...settings.map(([setting]) => setting)),
      apply: script(SET_USER, `${name}`, first, ...options),
      remove: ["userdel", `${name}`],
      removalImpact: "live",
    });
    requireMatch(this, { name, group, groups }, ...NAME);
    requireMatch(this, { uid }, ...ID);
    requireMatch(this, { home, shell }, /^\/[^:\n]*$/, "an absolute path");
    requireFlags(this, { system });
  }
}
