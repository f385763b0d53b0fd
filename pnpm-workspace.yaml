packages:
  - packages/*
  - tools/*

# Peer ranges on core are plain, so that a package also installs from a git URL.
linkWorkspacePackages: true
autoInstallPeers: false
