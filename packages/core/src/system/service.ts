import { Construct } from "constructs";
import { GuestCommand, type GuestCommandProps, GuestResource } from "../constructs/guest/index.js";
import { requireFlags, requireMatch, type SystemProps, script } from "./script.js";

export interface GuestServiceProps extends SystemProps {
  /**
   * The name of the systemd unit. Without a suffix it is a service.
   * @default the construct's id
   */
  readonly name?: string;
  /**
   * Whether it starts when the guest boots.
   * @default true
   */
  readonly enabled?: boolean;
  /**
   * Whether it runs.
   * @default true
   */
  readonly running?: boolean;
  /**
   * Constructs and values whose every change restarts it, such as its unit file and its configuration.
   * @default none
   */
  readonly triggers?: GuestCommandProps["triggers"];
  /**
   * Have a trigger reload it, for a service that can take up its configuration while it runs.
   * @default false
   */
  readonly reload?: boolean;
}

// Each script gets the unit as $1. A guest that has just started does not answer systemctl yet.
const AWAIT_SYSTEMD = `command -v systemctl >/dev/null || { echo "This guest has no systemd." >&2; exit 1; }
tries=0
until [ "$(systemctl show --property=Version 2>/dev/null)" ] && [ -d /run/systemd/system ]; do
  [ $((tries += 1)) -lt 60 ] || { echo "systemd does not answer." >&2; exit 1; }
  sleep 1
done`;

// $2 is "enabled" or nothing. It stands for a unit that can be neither enabled nor disabled.
// A unit with a job is being started or stopped, as it is just after a boot, so its state is read after that.
const READ = `${AWAIT_SYSTEMD}
tries=0
while [ "$(systemctl show --value --property=Job "$1")" ] && [ $((tries += 1)) -le 20 ]; do sleep 1; done
case $(systemctl is-enabled "$1" 2>/dev/null) in
  enabled | alias) state=enabled ;;
  static | generated | indirect | transient) state=$2 ;;
  *) state= ;;
esac
if systemctl is-active --quiet "$1"; then state="$state running"; fi
echo $state`;

// $2 is "enable" or "disable", and $3 "start" or "stop".
const SET = `${AWAIT_SYSTEMD}
systemctl daemon-reload
systemctl reset-failed "$1" 2>/dev/null || true
systemctl "$2" "$1"
systemctl "$3" "$1"`;

const RESTART = `${AWAIT_SYSTEMD}
systemctl daemon-reload
if systemctl is-active --quiet "$1"; then systemctl "$2" "$1"; fi`;

/**
 * A systemd unit that is enabled and runs, and is restarted when its triggers change. When it leaves the code it is
 * stopped and disabled, unless it was enabled or running before.
 * @example
 * const site = new GuestFile(web, "site", { path: "/etc/nginx/conf.d/shop.conf", content: "server {}" });
 * new GuestService(web, "nginx", { triggers: [site], reload: true });
 */
export class GuestService extends Construct {
  constructor(scope: Construct, id: string, props: GuestServiceProps = {}) {
    super(scope, id);
    const { name = id, enabled = true, running = true, triggers = [], reload, movedFrom, ...rest } = props;
    const unit = String(name);
    const onFailure = rest.onFailure ?? ["journalctl", "--no-pager", "--lines=20", `--unit=${unit}`];
    const movedChild = (child: string): string | undefined => movedFrom && `${movedFrom}/${child}`;
    // The restart comes first, so that a unit which has yet to start is started only once.
    if (running && triggers.length !== 0) {
      new GuestCommand(this, "restart", {
        command: script(RESTART, unit, reload ? "reload-or-restart" : "restart"),
        triggers,
        impact: reload ? "live" : "interrupt",
        environment: rest.environment,
        protect: rest.protect,
        onFailure,
        movedFrom: movedChild("restart"),
      });
    }
    new GuestResource(this, "unit", {
      ...rest,
      name: `service:${unit.replace(/\.service$/, "")}`,
      value: [enabled && "enabled", running && "running"].filter(Boolean).join(" "),
      read: script(READ, unit, enabled ? "enabled" : ""),
      apply: script(SET, unit, enabled ? "enable" : "disable", running ? "start" : "stop"),
      remove: script(SET, unit, "disable", "stop"),
      impact: running ? "live" : "interrupt",
      removalImpact: "interrupt",
      onFailure,
      movedFrom: movedChild("unit"),
    });
    requireMatch(this, { name }, /^\w[\w.:@\\-]*$/, 'the name of one unit, such as "nginx"');
    requireFlags(this, { enabled, running, reload });
  }
}
