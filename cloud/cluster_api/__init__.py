"""The provider for Cluster API. It uses MachineDeployments as templates for standalone Machines."""
