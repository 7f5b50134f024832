package scratch

import "syscall"

// inMemory returns a folder in memory, unless it is short of room, as in most containers.
func inMemory() (dir string, ok bool) {
	const shm, room, mayWrite = "/dev/shm", 8 << 30, 2
	var fs syscall.Statfs_t
	if syscall.Statfs(shm, &fs) != nil || syscall.Access(shm, mayWrite) != nil {
		return "", false
	}
	return shm, fs.Bavail*uint64(fs.Bsize) >= room
}
