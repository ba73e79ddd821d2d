package checkout

// Release closes undo and gives up the lease, until the next Claim. No turn may be open.
func (c *Checkout) Release() (err error) {
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if store := c.undo.Swap(nil); store != nil {
		err = store.Close()
	}
	c.lease.Release()
	c.lease = nil
	return err
}
