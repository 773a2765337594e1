"""The motion modules (ME, IFME and the spatial one), and the ResNet that HME-Net puts them in."""
