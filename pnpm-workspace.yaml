packages:
  - packages/*
  - packages/core/test
  - tools/*

# Peer ranges on core are plain, so that a package also installs from a git URL.
linkWorkspacePackages: true
autoInstallPeers: false

# Its script only clears a quarantine flag that files from a registry do not have.
ignoredBuiltDependencies:
  - webgpu
  # Its script only prints a banner.
  - core-js
