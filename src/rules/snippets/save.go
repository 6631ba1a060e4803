// Call this in place of each os.WriteFile that replaces your data. No ending can leave half a file then.
// Import errors, fmt, math/rand, os and path/filepath.
func saveFile(path string, data []byte, mode os.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if old, err := os.Lstat(path); err == nil && !old.Mode().IsRegular() {
		return os.WriteFile(path, data, mode)
	} else if err == nil {
		mode = old.Mode()
	}
	temporary := fmt.Sprintf("%s.%x.tmp", path, rand.Uint64())
	if err := os.WriteFile(temporary, data, mode); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return os.Rename(temporary, path)
}
