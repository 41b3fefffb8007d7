package evidence

// AddressPool is an object of the kind IPAddressPool.
type AddressPool struct{ Meta }

// Advertisement is an object of the kind L2Advertisement.
type Advertisement struct{ Meta }
