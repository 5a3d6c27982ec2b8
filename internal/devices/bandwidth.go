package devices

import (
	"errors"
	"time"

	"github.com/amgsrv/amgsrv/internal/backend"
)

// CopyBandwidth measures the bytes a second, read plus written, of a copy within a device.
func CopyBandwidth(name string) (float64, error) {
	open, err := Choice{Names: []string{name}}.Open(Limits{})
	if err != nil {
		return 0, err
	}
	dev, best := open[0], 0.0
	elements := 128 << 20
	if name == CPU {
		elements /= 8
	}
	err = dev.Run(func() {
		const copies = 4
		src, dst := backend.Zeros(dev, backend.Float64, elements), backend.Zeros(dev, backend.Float64, elements)
		for range 3 {
			dev.Sync()
			start := time.Now()
			for range copies {
				dev.Copy(dst, src)
			}
			dev.Sync()
			best = max(best, 2*copies*float64(src.Bytes())/time.Since(start).Seconds())
		}
	})
	return best, errors.Join(err, dev.Close())
}
