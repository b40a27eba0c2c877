package ignition

// DiskConfigPath is where flatcar-install leaves the config, snippets and logins included. Only the first boot reads it.
const DiskConfigPath = "/oem/config.ign"

// LoginFiles lists the files into which a config puts the proxy's and the registries' logins.
func LoginFiles() []string { return []string{proxyPath, containerdConfigPath} }
