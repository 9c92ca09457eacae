// The shell programs that hold a sandbox up. They read SANDBOX_DIR, SANDBOX_DAEMON and SANDBOX_CGROUPS,
// which has a line for each hierarchy: its mount point, then the sandbox's group. SANDBOX_USR is optional.

/**
 * Stays outside the namespaces and cleans up when they end. They end when standard input closes,
 * which the kernel sees to however the owner dies.
 */
export const WARDEN = `
trap : HUP INT TERM PIPE
umask 022
unshare --net --mount --uts --ipc --pid --fork --kill-child bash -c "$SANDBOX_ISOLATE"

for disk in "$SANDBOX_DIR"/server/disks/*.img; do
  [ -e "$disk" ] && losetup --noheadings --output NAME --associated "$disk" | xargs -r losetup --detach
done
status=0
while read -r _ group; do
  # The kernel takes a moment to let go of a group whose last process has just died.
  for _ in $(seq 100); do
    [ -d "$group" ] || continue 2
    find "$group" -depth -type d -delete 2>/dev/null || sleep 0.05
  done
  echo "Could not remove $group." >&2
  status=1
done <<<"$SANDBOX_CGROUPS"
rm -rf --one-file-system "$SANDBOX_DIR" && exit $status
`;

/** Hides the machine's network devices, /run and cgroups. Containers of the same name in two sandboxes never meet. */
export const ISOLATE = `
set -e
read -r SANDBOX_PID _ </proc/self/stat
export SANDBOX_PID
mount -t proc proc /proc
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/cgroup /run/lock
mount --rbind /sys/fs/cgroup /run/cgroup
mount -t sysfs sysfs /sys
mount --move /run/cgroup /sys/fs/cgroup
ip link set lo up
[ -z "$SANDBOX_USR" ] || mount -t overlay -o "lowerdir=$SANDBOX_USR:/usr" overlay /usr

while read -r mount_point group; do
  mkdir "$group"
  if [ -e "$group/tasks" ] && [ -e "$group/cpuset.cpus" ]; then
    cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
    cat "$group/../cpuset.mems" >"$group/cpuset.mems"
  fi
  echo 0 >"$group/cgroup.procs"
  mount --bind "$group" "$mount_point"
done <<<"$SANDBOX_CGROUPS"
exec unshare --cgroup bash -c "$SANDBOX_INIT"
`;

/** Process 1 of the sandbox. It obeys "start" and "kill", and reports "isolated PID" and "exited". */
export const INIT = `
# Version 2 hands controllers down only from a group without processes.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  mkdir /sys/fs/cgroup/init.scope
  echo 0 >/sys/fs/cgroup/init.scope/cgroup.procs
  for controller in $(</sys/fs/cgroup/cgroup.controllers); do
    echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
  done
fi
echo "isolated $SANDBOX_PID"

while read -r order; do
  case $order in
    start) {
      "$SANDBOX_DAEMON" </dev/null >>"$SANDBOX_DIR/daemon.log" 2>&1 &
      echo $! >/run/daemon.pid
      wait $!
      echo exited
    } 2>/dev/null & ;;
    kill) kill -KILL "$(</run/daemon.pid)" ;;
  esac
done

# A frozen container would not die with the rest.
kill -KILL -1 2>/dev/null
find /sys/fs/cgroup/freezer/ -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} ';' 2>/dev/null
`;
