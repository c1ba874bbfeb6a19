package project

// Expand gives the variables in text their values, by the rules of kreg.yaml,
// for the other files that people write for kreg.
func Expand(text string, env LookupEnv) (string, error) {
	return variables{env: env}.expand(text)
}
