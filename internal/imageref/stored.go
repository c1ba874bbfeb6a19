package imageref

// FromString is the inverse of [Ref.String], for names that the daemon lists.
func FromString(name string) (Ref, error) {
	home := Home{Port: DefaultPort}
	if HasHost(name) {
		return Home{}.ParseUntagged(name)
	}
	return home.ParseUntagged(home.Host() + "/" + name)
}
